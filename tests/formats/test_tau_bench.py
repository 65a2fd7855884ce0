from tests.formats.reading import endings, read
from trajstore.formats import tau_bench


def test_attempts_keep_their_numbers_and_tasks_name_their_domain(tmp_path):
    traj = [
        {"role": "system", "content": "# Retail agent policy"},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "get_order", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: no such order"},
    ]
    runs = [{"task_id": 0, "trial": number, "reward": float(number), "info": {}, "traj": traj} for number in (0, 1)]
    reading = read(tau_bench, tmp_path / "results.json", runs)
    assert [(trial.started.task, trial.started.attempt) for trial in reading.trials] == [
        ("retail/0", 0),
        ("retail/0", 1),
    ]
    assert [parsed.outcome.passed for parsed in reading.parsed] == [False, True]
    assert endings(reading.trials[0]) == [("error", None)]


def test_in_tau2_the_customers_own_calls_are_not_the_agents(tmp_path):
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "a", "name": "get_line", "arguments": {}}]},
        {"role": "tool", "id": "a", "content": "active", "requestor": "assistant", "error": False},
        {"role": "user", "tool_calls": [{"id": "b", "name": "reboot", "arguments": {}}]},
        {"role": "tool", "id": "b", "content": "done", "requestor": "user"},
    ]
    run = {"task_id": "x", "messages": messages, "reward_info": {"reward": 1}, "agent_cost": 0.5}
    reading = read(tau_bench, tmp_path / "telecom.json", {"simulations": [run]})
    (parsed,) = reading.parsed
    assert (endings(reading.trial), parsed.outcome.passed, parsed.task_from_path) == ([("ok", None)], True, "telecom/x")


def test_a_tau2_simulation_saved_alone_has_its_goal_and_reward(tmp_path):
    messages = [{"role": "assistant", "content": "Hello!"}, {"role": "user", "content": "No signal."}]
    reading = read(tau_bench, tmp_path / "a.json", {"task_id": "x", "messages": messages, "reward_info": {"reward": 0}})
    assert (reading.trial.started.goal, reading.parsed[0].outcome.passed) == ("No signal.", False)
