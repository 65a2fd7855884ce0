import pytest

from tests.importing.logs import Transcript, imported, listed, only_trial, save
from trajstore.formats.claude_code import sessions
from trajstore.importing.log_file import open_log
from trajstore_schemas.base import Usage


@pytest.fixture
def read(db, tmp_path):
    return lambda lines: only_trial(db, save(tmp_path / "logs" / "s1.jsonl", lines).parent)


def test_one_reply_over_several_lines_is_one_step_with_its_last_usage(read):
    lines = Transcript().reply({"type": "thinking", "thinking": "Hm."}, id="m").say("Look.", id="m")
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 7}
    lines.reply({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}, id="m", usage=usage)
    [step] = read([*lines, *lines]).steps
    assert (step.decision.text, step.decision.reasoning, step.decision.usage) == (
        "Look.",
        "Hm.",
        Usage(321, 7, 20, None, 300),
    )
    assert len(step.calls) == 1


@pytest.mark.parametrize(
    ("output", "failed", "expected"),
    [
        ("Exit code 1 is what it printed", False, ("ok", None)),
        ("Exit code 2\nboom", True, ("error", 2)),
        ("Exit code 143\nCommand timed out after 2m", True, ("timed_out", None)),
        ("This command requires approval", True, ("refused", None)),
        ("[Request interrupted by user for tool use]", True, ("cancel_confirmed", None)),
        ("Command running in background with ID: b1", False, ("unknown", None)),
    ],
)
def test_how_a_command_ended(read, output, failed, expected):
    result = read(Transcript().run("x", output, failed)).calls[0].result
    assert (result.status, result.exit_code) == expected


def test_a_background_command_gets_its_real_end(read):
    lines = Transcript().run("pytest", "Command running in background with ID: b1")
    lines.ask("TaskOutput", task_id="b1").answer("<status>failed</status>\n<exit_code>1</exit_code>\n1 failed")
    result = read(lines).calls[0].result
    assert (result.exit_code, result.output) == (1, "1 failed")


def test_the_shell_s_folder_is_given_once_it_has_moved(read):
    lines = Transcript().run("cd sub").ask("Bash", fields={"cwd": "/repo/sub"}, command="cd ..").answer("").run("ls")
    assert [call.call.actions[0].cwd for call in read(lines).calls] == [None, "/repo/sub", "/repo"]


def test_saved_output_replaces_its_preview(read, tmp_path):
    save(tmp_path / "logs" / "s1" / "tool-results" / "b.txt", ["9 passed"])
    preview = "<persisted-output>\nOutput too large. Full output saved to: /home/s1/tool-results/b.txt\n\nPreview"
    assert read(Transcript().run("pytest", preview)).calls[0].result.output == '"9 passed"\n'


@pytest.mark.parametrize("own_file", [True, False])
def test_a_subagent_s_steps_lie_inside_the_call_that_started_it(read, tmp_path, own_file):
    main = Transcript().ask("Agent", "task", prompt="Fix it.", subagent_type="helper")
    main.start = 20
    main.answer("Fixed.", "task").say("Done.")
    subagent = Transcript(start=5, isSidechain=True).run("pytest").say("Fixed.")
    if own_file:
        save(tmp_path / "logs" / "s1" / "subagents" / "agent-x.jsonl", subagent)
    trial = read(main if own_file else [*main[:2], *subagent, *main[2:]])
    speakers = [(step.decision.agent, step.decision.parent) for step in trial.steps]
    assert speakers == [(None, None), ("helper-1", "task"), ("helper-1", "task"), (None, None)]
    assert trial.calls[0].end_seq > trial.calls[1].end_seq


def test_an_api_error_is_not_the_agent_s_last_word(read):
    error = {"type": "text", "text": "API Error: 400"}
    trial = read(Transcript().run("ls").reply(error, {"isApiErrorMessage": True}, model="<synthetic>"))
    assert (len(trial.steps), trial.ended.status, trial.ended.detail) == (1, "error", "API Error: 400")


def test_a_stream_takes_its_totals_from_the_result(read):
    totals = {"big": {"inputTokens": 5, "cacheReadInputTokens": 10, "outputTokens": 70}}
    trial = read(Transcript().say("Done.").streamed(total_cost_usd=0.25, modelUsage=totals))
    assert (trial.ended.status, trial.ended.usage) == ("success", Usage(15, 70, 10, 0.25))
    assert trial.steps[0].decision.usage.tokens_out is None


@pytest.mark.parametrize(
    ("result", "status"),
    [({}, "unknown"), ({"is_error": True}, "error"), ({"subtype": "error_max_turns"}, "budget_exhausted")],
)
def test_how_a_stream_ended(read, result, status):
    assert read(Transcript().run("ls").streamed(**result)).ended.status == status


def test_joined_transcripts_come_apart(db, tmp_path):
    imported(db, save(tmp_path / "all.jsonl", [*Transcript("a").say("One."), *Transcript("b", 9).say("Two.")]))
    assert [trial.started.session for trial, _ in listed(db)] == ["a", "b"]


def test_a_transcript_that_also_spells_its_id_as_streams_do_keeps_its_usage(db, tmp_path):
    lines = Transcript(session_id="s1").say("Done.")
    assert only_trial(db, save(tmp_path / "a.jsonl", lines)).steps[0].decision.usage == Usage(100, 10)


def test_a_local_command_is_not_the_goal_and_a_missing_output_is_named(db, tmp_path):
    lines = Transcript().line("user", "Sort it.")
    lines[0]["message"]["content"] = "<command-name>/clear</command-name>"
    lines.run("make", "<persisted-output>\nFull output saved to: /home/s1/tool-results/a.txt\n")
    assert "only its preview" in imported(db, save(tmp_path / "a.jsonl", lines)).warnings[0]
    assert [trial.started.goal for trial, _ in listed(db)] == ["Sort it."]


def test_an_early_replys_cost_is_kept_and_a_compaction_is_noted(tmp_path):
    lines = Transcript().reply({"type": "text", "text": "Hi."}, {"costUSD": 0.5})
    lines.line("system", "", {"subtype": "compact_boundary"}).line("user", "So far.", {"isCompactSummary": True})
    [parsed] = sessions.read(open_log(save(tmp_path / "a.jsonl", lines)))
    _, reply, notice, summary, _ = parsed.events
    assert (reply.usage.cost_usd, notice.topic, summary.role) == (0.5, "compacted", "harness")
