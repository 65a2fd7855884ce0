import json
from datetime import UTC, datetime

import pytest

from tests.integrations.agent import Agent
from tests.integrations.project import CHECK, FIX, REWORK, TOKEN, make_project, printed, stored_bytes, trials
from trajstore_replay.metrics.totals import trial_usage
from trajstore_replay.verdict.judge import judge


def reply(number, *blocks):
    """As Claude Code writes it: a line for each block, each with the whole usage."""
    message = {"id": f"m{number}", "model": "opus", "usage": {"input_tokens": 100, "output_tokens": 10}}
    common = {"type": "assistant", "sessionId": "s-1", "parentUuid": "p"}
    return [
        {**common, "uuid": f"u{number}-{place}", "message": {**message, "content": [block]}}
        for place, block in enumerate(blocks)
    ]


def asking(use):
    return {"type": "tool_use", "id": use["tool_use_id"], "name": use["tool_name"], "input": use["tool_input"]}


def test_the_store_lies_outside_and_is_found_from_a_subfolder(claude, cli):
    (claude.project / "sub").mkdir()
    claude.shell(FIX)
    assert claude.project not in claude.db.parents
    assert [row["source"] for row in json.loads(cli("ls", "--json", cwd=claude.project / "sub").stdout)] == ["hook"]


def test_trajstore_db_alone_is_enough(project, db, monkeypatch):
    monkeypatch.setenv("TRAJSTORE_DB", str(db))
    agent = Agent("codex", project)
    assert agent.spawn(agent.payload("UserPromptSubmit", prompt="修复 add()")) == (0, "", "")
    assert trials(db)[0].started.goal == "修复 add()"


def test_an_agent_that_is_only_opened_and_closed_leaves_nothing(project):
    agent = Agent("claude-code", project)
    agent.fire("SessionStart", source="startup")
    agent.end()
    assert not agent.db.exists()


def test_the_agent_may_wander_into_another_repository(claude, tmp_path):
    other = make_project(tmp_path / "other")
    claude.shell("true", cwd=str(other))
    assert claude.trial.calls[0].call.actions[0].cwd == str(other)


def test_a_home_folder_is_not_copied(tmp_path, monkeypatch):
    home = (tmp_path / "user").resolve()
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    agent = Agent("claude-code", home)
    agent.shell("echo 1 > notes.py")
    assert (agent.stop(), agent.trial.hashed) == (None, False)


def test_the_transcript_gives_words_reasoning_and_usage_once(claude):
    first, second = claude.shell(FIX), claude.shell(CHECK)
    thought = {"type": "thinking", "thinking": "The sign is wrong."}
    claude.write(*reply(1, thought, {"type": "text", "text": "Fixing."}, asking(first), asking(second)))
    claude.stop("Fixed.")
    # The last reply reaches the disk only after the stop.
    claude.write(*reply(2, {"type": "text", "text": "Fixed."}))
    claude.end()

    trial = claude.trial
    assert (trial.steps[0].decision.text, trial.steps[0].decision.reasoning) == ("Fixing.", "The sign is wrong.")
    assert [step.decision.usage and step.decision.usage.tokens_in for step in trial.steps] == [100, None, 100]
    assert trial_usage(trial).tokens_in == 200
    assert printed("import", claude.db, claude.transcript)["imported"] == 0


def test_the_rollout_gives_exit_codes(codex):
    codex.shell("exit 3")
    codex.stop("Hm?")
    assert (codex.trial.calls[0].result.status, codex.trial.calls[0].result.exit_code) == ("error", 3)


@pytest.mark.parametrize(("change", "verdict"), [(FIX, "supported"), ("sed -i 's/-/*/' calc.py", "contradicted")])
def test_with_no_rollout_a_codex_check_is_judged_by_what_it_printed(codex, change, verdict):
    codex.shell(change)
    codex.shell(CHECK)
    codex.transcript.unlink()
    assert (bool(codex.stop()), codex.verdict) == (verdict == "contradicted", verdict)
    assert codex.trial.calls[-1].result.exit_code is None


@pytest.mark.parametrize(
    ("name", "response", "verdict"),
    [
        ("claude-code", {"stdout": "", "returnCodeInterpretation": "No matches found"}, "contradicted"),
        ("claude-code", {"stdout": "", "exit_code": 1}, "contradicted"),
        ("claude-code", "", "supported"),
        ("codex", {"output": "", "exit_code": 0}, "supported"),
        ("codex", {"stdout": ""}, "unknown"),
    ],
)
def test_a_silent_check_is_judged_by_what_its_hook_says(project, name, response, verdict):
    (project / "trajstore.toml").write_text("required_checks = ['grep -q sum calc.py']")
    agent = Agent(name, project)
    use = agent.use("Bash", command="grep -q sum calc.py")
    agent.fire("PreToolUse", **use)
    agent.fire("PostToolUse", **use, tool_response=response)
    agent.stop()
    assert agent.verdict == verdict


@pytest.mark.parametrize(("output", "backed"), [("All checks passed.", True), ("expected 5, got -1", False)])
def test_a_required_script_with_no_exit_code_must_say_that_it_passed(project, output, backed):
    (project / "trajstore.toml").write_text("required_checks = ['./checks.sh']")
    agent = Agent("codex", project)
    use = agent.use("Bash", command="./checks.sh")
    agent.fire("PreToolUse", **use)
    agent.fire("PostToolUse", **use, tool_response=output)
    agent.stop()
    assert (agent.verdict == "supported") == backed


def test_calls_with_no_ids_and_no_batches_are_steps_of_their_own(claude):
    for command in ("make", "make test"):
        for event in ("PreToolUse", "PostToolUse"):
            claude.fire(event, tool_name="Bash", tool_input={"command": command}, tool_use_id=None, tool_calls=None)
    assert [(call.step, call.result.status) for call in claude.trial.calls] == [(1, "ok"), (2, "ok")]


def test_an_unreadable_transcript_is_no_gap(claude):
    claude.transcript.write_bytes(b"\x00\xffnot a log")
    claude.shell(FIX)
    claude.shell(CHECK)
    assert (claude.stop(), claude.verdict) == (None, "supported")


def test_a_long_output_is_read_from_where_it_was_saved(claude, tmp_path):
    saved = tmp_path / "tool-results" / "b1.txt"
    saved.parent.mkdir()
    saved.write_text("." * 5_000_000 + "\n1 failed")
    use = claude.use("Bash", command="pytest")
    claude.fire("PreToolUse", **use)
    claude.fire("PostToolUse", **use, tool_response={"stdout": "...", "persistedOutputPath": str(saved)})
    trial = claude.trial
    assert trial.text(trial.calls[0].result.output).endswith("\n1 failed")


def test_half_an_emoji_is_kept(claude):
    use = claude.use("mcp__notes__add", text="cut \ud83d")
    claude.fire("PreToolUse", **use)
    claude.fire("PostToolUse", **use, tool_response=[{"type": "text", "text": "cut \ud83d"}])
    assert claude.trial.calls[0].result.output == "cut \\ud83d"


def test_parallel_hooks_lose_nothing(claude):
    uses = [claude.use("Bash", command=f"cat part{number}") for number in range(6)]
    for event in ("PreToolUse", "PostToolUse"):
        processes = [claude.process() for _ in uses]
        for process, use in zip(processes, uses, strict=True):
            process.stdin.write(claude.payload(event, **use, tool_response={"stdout": use["tool_use_id"]}))
            process.stdin.close()
            process.stdin = None
        assert [process.communicate(timeout=120) for process in processes] == [(b"", b"")] * len(uses)
    trial = claude.trial
    assert (len(trial.steps), trial.gaps) == (1, [])
    assert sorted(call.result.output for call in trial.calls) == [use["tool_use_id"] for use in uses]


def test_hooks_that_fire_twice_record_once(claude):
    use = claude.use("Bash", command="ls")
    for event in ("PreToolUse", "PreToolUse", "PostToolUse", "PostToolUse"):
        claude.fire(event, **use, tool_response={"stdout": ""})
    claude.stop("Anything else?")
    claude.stop("Anything else?")
    assert (len(claude.trial.steps), len(claude.trial.calls), claude.trial.gaps) == (2, 1, [])


def test_a_subagents_check_backs_the_claim(claude):
    use, who = claude.use("Agent", prompt="Fix it."), {"agent_id": "a1b2c3d4", "agent_type": "fixer"}
    claude.fire("PreToolUse", **use)
    claude.shell(FIX, **who)
    claude.shell(CHECK, **who)
    assert claude.fire("SubagentStop", **who, last_assistant_message="Fixed.") is None
    claude.fire("PostToolUse", **use, tool_response={"content": [{"type": "text", "text": "Fixed."}]})
    assert (claude.stop(), claude.verdict) == (None, "supported")
    speakers = [(step.decision.agent, step.decision.parent) for step in claude.trial.steps]
    assert speakers == [(None, None), *[("fixer-b2c3d4", use["tool_use_id"])] * 3, (None, None)]


@pytest.mark.parametrize("announced", [False, True])
def test_a_call_that_claude_code_rejects_is_closed_by_its_batch(claude, announced):
    use = claude.use("Edit", file_path="calc.py", old_string="nope", new_string="x")
    if announced:
        claude.fire("PreToolUse", **use)
    claude.fire("PostToolBatch", tool_calls=[{**use, "tool_response": "<tool_use_error>Not found.</tool_use_error>"}])
    claude.shell(FIX)
    claude.shell(CHECK)
    claude.stop()
    assert (claude.trial.calls[0].result.status, claude.verdict) == ("refused", "supported")


def test_a_patch_that_codex_rejects_is_closed_by_the_next_call(codex):
    codex.fire("PreToolUse", **codex.use("apply_patch", command="*** Update File: calc.py\n@@\n-no\n+yes\n"))
    codex.shell(FIX)
    codex.shell(CHECK)
    assert (codex.stop(), codex.verdict) == (None, "supported")


def test_a_command_that_the_user_declines_is_closed_by_the_rollout(codex):
    use = codex.use("Bash", command="rm calc.py")
    codex.fire("PreToolUse", **use)
    codex.rollout_call(use, "exec command rejected by user")
    codex.shell(FIX)
    codex.shell(CHECK)
    assert (codex.stop(), codex.verdict) == (None, "supported")


def test_a_command_with_no_word_of_its_end_leaves_the_verdict_unknown(agent):
    agent.shell(FIX)
    agent.fire("PreToolUse", **agent.use("Bash", command="python3 rewrite.py"))
    agent.shell(CHECK)
    assert agent.stop() is None
    agent.end()
    assert agent.verdict == "unknown"


def test_a_call_that_no_hook_saw_begin_is_a_gap(claude):
    claude.shell(FIX)
    claude.fire("PostToolUse", **claude.use("Bash", command=CHECK), tool_response={"stdout": "Ran 1 test\n\nOK"})
    assert (claude.stop(), claude.verdict) == (None, "unknown")


def test_a_command_that_only_the_transcript_shows_is_one_gap(codex):
    codex.shell(FIX)
    codex.shell(CHECK)
    now = datetime.now(UTC).isoformat()
    codex.rollout_call(codex.use("Bash", command=CHECK), "Process exited with code 1\nOutput:\n", now)
    codex.stop()
    codex.end()
    assert (len(codex.trial.gaps), codex.verdict) == (1, "unknown")


def test_a_killed_agent_leaves_an_incomplete_trial_which_a_resumption_closes(agent):
    agent.fire("PreToolUse", **agent.use("Bash", command="python3 slow.py"))
    assert judge(agent.trial).violations == ("incomplete",)

    agent.fire("SessionStart", source="resume")
    agent.prompt("Go on.")
    agent.shell(FIX)
    agent.shell(CHECK)
    agent.stop()
    first, second = trials(agent.db)
    assert (first.ended.status, first.calls[0].result) == ("interrupted", None)
    assert (second.started.continues, judge(second).verdict) == (first.id, "supported")


@pytest.mark.parametrize(
    ("before", "edited_meanwhile", "verdict"),
    [(FIX, False, "supported"), (FIX, True, "unsupported"), ("sed -i 's/-/*/' calc.py", False, "contradicted")],
)
def test_earlier_checks_count_after_a_resumption_only_on_the_same_files(claude, before, edited_meanwhile, verdict):
    claude.shell(before)
    claude.shell(CHECK)
    claude.stop("Shall I go on?")
    claude.end()
    if edited_meanwhile:
        (claude.project / "calc.py").write_text("def add(a, b):\n    return 0\n")
    claude.fire("SessionStart", source="resume")
    claude.prompt("Is it done?")
    assert (claude.stop(), claude.verdict) == (None, verdict)


def test_what_the_user_edits_before_closing_the_agent_is_not_part_of_the_trial(claude):
    claude.shell(FIX)
    claude.shell(CHECK)
    claude.stop()
    (claude.project / "calc.py").write_text("")
    claude.end()
    assert (claude.trial.ended.status, claude.verdict) == ("completed", "supported")


def test_an_agent_inside_a_started_trial_records_into_it(project, db, monkeypatch):
    trial = printed("start", db, "--task", "t", "--workspace", project)["trial"]
    monkeypatch.setenv("TRAJSTORE_DB", str(db))
    monkeypatch.setenv("TRAJSTORE_TRIAL", trial)
    agent = Agent("claude-code", project)
    for command in (FIX, CHECK, REWORK):
        agent.shell(command)
    assert "stale" in agent.stop()
    agent.end()
    assert [(each.id, len(each.calls), each.ended) for each in trials(db)] == [(trial, 3, None)]


@pytest.mark.parametrize("installed", [True, False])
def test_secrets_are_masked_and_counted(project, cli, installed):
    (project / "trajstore.toml").write_text("mask_patterns = ['ACME-[0-9]+']")
    if installed:
        cli("hook", "install", "claude-code", cwd=project)
    agent = Agent("claude-code", project)
    agent.prompt(f"Use {TOKEN}.")
    agent.shell("echo ACME-1234 | tee key.txt")
    stored = stored_bytes(agent.db)
    assert TOKEN.encode() not in stored
    assert b"ACME-1234" not in stored
    assert json.loads(cli("hook", "status", "claude-code", "--json", cwd=project).stdout)["agents"][0]["masked"] == 4


def test_masking_can_be_turned_off(project, cli):
    cli("hook", "install", "codex", "--no-mask", cwd=project)
    agent = Agent("codex", project)
    agent.prompt(TOKEN)
    assert agent.trial.started.goal == TOKEN


def test_recorded_payloads_of_the_real_programs_replay_without_a_gap(shared, project):
    for file in sorted((shared / "corpus" / "hooks" / "generated").glob("*.jsonl")):
        agent = Agent("codex" if file.name.startswith("codex") else "claude-code", project, gate=False)
        payloads = [json.loads(line) for line in file.read_text().splitlines()]
        name = payloads[0]["transcript_path"].rpartition("/")[2]
        moved = {"cwd": str(project), "transcript_path": str(next((shared / "corpus").rglob(name)))}
        for payload in payloads:
            agent.fire(payload["hook_event_name"], **payload | moved)
        trial = agent.trial
        assert (trial.gaps, [call for call in trial.calls if call.end_seq is None]) == ([], []), file.name
        assert trial_usage(trial).tokens_in, file.name


def test_a_long_conversation_counts_each_reply_once(claude):
    for turn in range(6):
        use = claude.shell("true")
        claude.write(*reply(2 * turn, asking(use)))
        claude.stop(f"Is {turn} enough?")
        claude.write(*reply(2 * turn + 1, {"type": "text", "text": f"Is {turn} enough?"}))
        claude.prompt("No.")
    claude.end()
    assert trial_usage(claude.trial).tokens_in == 1200
    assert {step.decision.usage.tokens_in for step in claude.trial.steps if step.calls} == {100}


def test_codexs_running_totals_give_each_reply_its_own_usage(codex):
    codex.write({"type": "session_meta", "payload": {"id": "s-1"}})
    for turn in range(1, 7):
        codex.shell("true")
        totals = {"input_tokens": 100 * turn, "output_tokens": 10 * turn}
        codex.write({"type": "event_msg", "payload": {"type": "token_count", "info": {"total_token_usage": totals}}})
        codex.stop(f"Is {turn} enough?")
        codex.prompt("No.")
    codex.end()
    assert [step.decision.usage.tokens_in for step in codex.trial.steps if step.calls] == [100] * 6
    assert trial_usage(codex.trial).tokens_in == 600
