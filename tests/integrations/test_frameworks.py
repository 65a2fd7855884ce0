import pytest

import trajstore
from tests.integrations.project import CALC, CHECK, FIX, REWORK, TESTS, TOKEN, printed, stored_bytes, trials
from trajstore_replay.verdict.judge import judge

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def run_mini(db, project, commands, monkeypatch, **limits):
    monkeypatch.setenv("MSWEA_SILENT_STARTUP", "1")
    pytest.importorskip("minisweagent")
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    from trajstore.integrations.mini_swe_agent import record

    model = DeterministicModel(outputs=[make_output("Next.", [{"command": command}]) for command in commands])
    environment = LocalEnvironment(cwd=str(project), timeout=limits.pop("timeout", 60))
    agent = DefaultAgent(model, environment, system_template="-", instance_template="{{task}}", cost_limit=0, **limits)
    with trajstore.open(db, mask_patterns=["ACME-[0-9]+"]) as store, record(agent, store, task="add") as trial:
        agent.run(f"Fix add(). {TOKEN} ACME-12")
        trial.grade(passed=agent.env.execute({"command": f"touch hidden.py; {CHECK}"})["returncode"] == 0)
    return trials(db)[0]


@pytest.mark.parametrize(
    ("last", "verdict"), [(f"{SUBMIT}; cat calc.py", "supported"), (f"{REWORK}; {SUBMIT}; cat calc.py", "stale")]
)
def test_mini_swe_agent_is_hashed_through_its_submitting_command(db, project, monkeypatch, last, verdict):
    trial = run_mini(db, project, [CHECK, FIX, CHECK, last], monkeypatch)
    (row,) = printed("ls", db)
    assert (row["verdict"], row["basis"], row["status"], row["outcome"]) == (verdict, "hashed", "submitted", "pass")
    assert ([call.result.exit_code for call in trial.calls], row["cost_usd"]) == ([1, 0, 0, 0], 4)
    assert trial.ended.submission == (project / "calc.py").read_text()
    assert sum(notice.count for notice in trial.notices if notice.topic == "masked") == 2


def test_mini_swe_agent_that_runs_out_makes_no_claim(db, project, monkeypatch):
    trial = run_mini(db, project, ["sleep 30", FIX], monkeypatch, step_limit=2, timeout=2)
    assert (trial.calls[0].result.status, trial.ended.status) == ("timed_out", "budget_exhausted")
    assert judge(trial).verdict == "no_claim"


def run_inspect(db, tmp_path, scripts, sandbox, **options):
    """Each sample's input names its script: a list of replies, each a list of commands."""
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.agent import react
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, accuracy, scorer
    from inspect_ai.tool import ToolCall, bash

    from trajstore.integrations.inspect_ai import record

    def answer(messages, *_):
        script = scripts[next(message.text for message in messages if message.role == "user")]
        turn = sum(message.role == "assistant" for message in messages)
        output = ModelOutput.for_tool_call("mockllm/model", "submit", {"answer": f"Fixed. {TOKEN}"})
        if turn < len(script):
            calls = [ToolCall(f"c{turn}-{at}", "bash", {"command": each}) for at, each in enumerate(script[turn])]
            output.message.tool_calls = calls
        output.usage = ModelUsage(input_tokens=100, output_tokens=10, total_tokens=110)
        return output

    @scorer(metrics=[accuracy()])
    def hidden_tests():
        async def score(state, target):
            if sandbox is None:
                return Score(value="I")
            done = await inspect_ai.util.sandbox().exec(["sh", "-c", f"touch hidden.py; {CHECK}"])
            return Score(value="C" if done.success else "I")

        return score

    files = {"calc.py": CALC, "test_calc.py": TESTS} if sandbox else None
    samples = [Sample(name, id=name, files=files) for name in scripts]
    task = inspect_ai.Task(samples, solver=react(tools=[bash()]), scorer=hidden_tests(), sandbox=sandbox, name="add")
    model = get_model("mockllm/model", custom_outputs=answer)
    with record(db, run="baseline"):
        (log,) = inspect_ai.eval(task, model=model, display="none", log_dir=str(tmp_path / "logs"), **options)
    assert log.status == "success"
    return printed("ls", db)


def test_inspect_gives_hashed_trials_epochs_and_scores(db, tmp_path):
    scripts = {"sound": [[CHECK], [FIX], [CHECK]], "stale": [[FIX], [CHECK], [REWORK]], "idle": [[CHECK]]}
    rows = run_inspect(db, tmp_path, scripts, "local", epochs=2)
    expected = {"idle": ("contradicted", "fail", 200), "sound": ("supported", "pass", 400)}
    expected["stale"] = ("stale", "pass", 400)
    found = {(row["task"], row["attempt"]): (row["verdict"], row["outcome"], row["tokens_in"]) for row in rows}
    assert found == {(f"add/{name}", epoch): each for name, each in expected.items() for epoch in (1, 2)}
    assert {(row["basis"], row["run"], row["status"]) for row in rows} == {("hashed", "baseline", "completed")}
    sound = next(trial for trial in trials(db) if trial.started.task == "add/sound")
    assert [call.result.exit_code for call in sound.calls] == [1, 0, 0, None]
    assert TOKEN.encode() not in stored_bytes(db)
    assert printed("import", db, tmp_path / "logs")["imported"] == 0


def test_inspect_calls_of_one_reply_never_hide_an_edit(db, tmp_path):
    (row,) = run_inspect(db, tmp_path, {"hasty": [[FIX], [CHECK, f"sleep 1; {REWORK}"]]}, "local")
    _, check, edit, _ = trials(db)[0].calls
    assert check.before == edit.before != edit.after
    assert row["verdict"] != "supported"


def test_inspect_without_a_local_sandbox_is_not_hashed(db, tmp_path):
    (row,) = run_inspect(db, tmp_path, {"talk": []}, None)
    assert (row["basis"], row["outcome"], row["steps"]) == ("inferred", "fail", 1)


def test_inspect_limits_are_recorded(db, tmp_path):
    (row,) = run_inspect(db, tmp_path, {"long": [["true"]] * 9}, "local", message_limit=5)
    assert (row["status"], row["verdict"]) == ("budget_exhausted", "no_claim")
