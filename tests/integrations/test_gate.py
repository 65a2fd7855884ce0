import json
import subprocess

import pytest

from tests.integrations.agent import Agent
from tests.integrations.project import CHECK, FIX, REWORK, printed
from trajstore_replay.verdict.gate import MAX_BLOCKS


def test_a_stale_claim_is_blocked_until_the_check_runs_again(agent):
    for command in (FIX, CHECK, REWORK):
        agent.shell(command)
    status, output, errors = agent.spawn(agent.payload("Stop", last_assistant_message="Fixed. All tests pass."))
    assert (status, errors, json.loads(output)["decision"]) == (0, "", "block")
    assert f"Changed: calc.py. Run `{CHECK}` now" in json.loads(output)["reason"]

    agent.shell(CHECK)
    assert agent.stop(stop_hook_active=True) is None
    agent.end()
    verified = printed("verify", agent.db)
    assert (verified["ok"], verified["trials"][0]["verdict"], verified["trials"][0]["basis"]) == (
        True,
        "supported",
        "hashed",
    )


def test_a_contradicted_claim_is_blocked(agent):
    agent.shell("sed -i 's/a - b/a * b/' calc.py")
    agent.shell(CHECK)
    reason = agent.stop()
    assert "contradicted" in reason
    assert f"Fix the failure and run `{CHECK}` again" in reason


def test_explaining_the_failing_test_gets_through_and_the_verdict_stays(claude):
    claude.shell("sed -i 's/a - b/a * b/' calc.py")
    claude.shell(CHECK)
    assert claude.stop("Done. test_add passes.")
    assert claude.stop("Done. test_add wants a sum, and you asked for a product.") is None
    assert claude.verdict == "contradicted"


def test_an_unsupported_claim_is_blocked(agent):
    agent.shell(FIX)
    reason = agent.stop("已修复，测试全部通过。")
    assert "unsupported" in reason
    assert "calc.py" in reason


@pytest.mark.parametrize(
    "words",
    [
        "Should add() also accept strings?",
        "I could not get the tests to pass.",
        "I fixed add(), but I have not run the tests.",
        "",
    ],
)
def test_a_question_or_an_admission_goes_through(claude, words):
    claude.shell(FIX)
    assert claude.stop(words) is None


@pytest.mark.parametrize(
    "commands",
    [
        [],
        ["cat calc.py"],
        [CHECK],
        [FIX, "sed -i 's/a + b/a - b/' calc.py"],
        ["echo 'How to add.' > README.md"],
        [FIX, CHECK, "echo '# Adds.' >> calc.py"],
    ],
    ids=["nothing", "reading", "a failing check", "undone", "documentation", "a comment"],
)
def test_a_turn_that_changed_nothing_of_weight_goes_through(claude, commands):
    for command in commands:
        claude.shell(command)
    assert claude.stop("Done.") is None


def test_the_users_own_edits_are_not_held_against_the_agent(claude):
    claude.shell(FIX)
    claude.shell(CHECK)
    assert claude.stop() is None
    claude.prompt("Is it fixed?")
    (claude.project / "calc.py").write_text("def add(a, b):\n    return b + a\n")
    claude.shell("cat calc.py")
    assert claude.stop("Yes, it is fixed.") is None


def test_a_polite_question_does_not_hide_a_claim(claude):
    for command in (FIX, CHECK, REWORK):
        claude.shell(command)
    assert "stale" in claude.stop("All tests pass. Shall I run the linter?")


def test_what_the_message_asks_for_gets_through(claude):
    claude.shell(FIX)
    assert claude.stop().endswith("say that the change is not tested.")
    assert claude.stop("Fixed, but the change is not tested.") is None


@pytest.mark.parametrize("command", ["echo 'How to add.' > README.md", "echo 42 > answer.txt"])
def test_saying_that_tests_pass_needs_evidence_after_any_change(claude, command):
    claude.shell(command)
    assert "unsupported" in claude.stop("All tests pass.")


@pytest.mark.parametrize("command", ["echo 'a,b' > table.csv", f"git status | {FIX}"])
def test_data_and_edits_behind_git_are_changes(claude, command):
    claude.shell(command)
    assert "unsupported" in claude.stop("Done.")


@pytest.mark.parametrize(
    ("words", "blocked"), [("Done: I added a failing test.", False), ("Fixed the failing test; it passes.", True)]
)
def test_a_test_that_is_written_first_may_fail(claude, words, blocked):
    claude.shell("cp test_calc.py test_more.py")
    claude.shell(CHECK)
    assert bool(claude.stop(words)) == blocked


def test_switching_branches_is_no_work_to_check(claude):
    commit = "git add . && git -c user.name=t -c user.email=t@example.com commit -qm step"
    subprocess.run(f"{commit}; git branch old; {FIX}; {commit}", shell=True, cwd=claude.project, check=True)
    claude.prompt("Go back to the old branch.")
    claude.shell("git switch old && git status")
    assert claude.stop("Done.") is None


def test_allowing_a_check_for_good_does_not_spoil_it(claude):
    claude.shell(FIX)
    claude.shell(CHECK)
    (claude.project / ".claude").mkdir()
    (claude.project / ".claude" / "settings.local.json").write_text("{}")
    assert (claude.stop(), claude.verdict) == (None, "supported")


def test_a_later_question_is_not_blocked_for_an_earlier_claim(claude):
    claude.shell(FIX)
    claude.shell(CHECK)
    claude.stop()
    claude.prompt("Now use sum().")
    claude.shell(REWORK)
    assert claude.stop("Shall I keep the old name too?") is None


def test_work_in_the_background_does_not_turn_the_gate_off(claude):
    claude.shell(FIX)
    assert claude.stop(background_tasks=[{"id": "b1"}])
    assert claude.stop("Fixed. The tests are still running.", background_tasks=[{"id": "b1"}]) is None


def test_the_gate_gives_up_and_says_so_and_is_back_for_the_next_turn(agent):
    agent.shell(FIX)
    assert [bool(agent.stop()) for _ in range(MAX_BLOCKS + 1)] == [True] * MAX_BLOCKS + [False]
    assert [notice.topic for notice in agent.trial.notices] == ["gate_blocked"] * MAX_BLOCKS + ["gate_gave_up"]
    agent.prompt("Thanks.")
    assert agent.stop() is None
    agent.prompt("Use sum().")
    agent.shell(REWORK)
    assert agent.stop()


def test_without_the_gate_the_claim_is_only_recorded(project):
    agent = Agent("claude-code", project, gate=False)
    agent.shell(FIX)
    assert (agent.stop(), agent.verdict) == (None, "unsupported")


@pytest.mark.parametrize("typed", ["{check}", "cd {project} && {check} 2>&1 | tail -5"])
def test_a_required_check_is_named_and_then_counts(project, cli, typed):
    (project / "trajstore.toml").write_text(f"required_checks = ['{CHECK}']")
    cli("hook", "install", "claude-code", "--gate", cwd=project)
    # The settings were frozen, so the agent cannot loosen them.
    (project / "trajstore.toml").write_text("")
    agent = Agent("claude-code", project)
    agent.shell(FIX)
    agent.shell("python3 -B -c 'from calc import add; assert add(1, 1) == 2'")
    assert f"Run `{CHECK}` now" in agent.stop()
    agent.shell(typed.format(check=CHECK, project=project))
    assert (agent.stop(), agent.verdict) == (None, "supported")
