import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

import trajstore
from tests.building import record
from tests.execution import logs
from tests.execution.logs import diff_to, git, repository, write
from tests.formats import samples

APP = "def fee(total):\n    if total > 100:\n        return 0\n    return 10\n"
FIXED = APP.replace(">", ">=")
FIX = "sed -i 's/>/>=/' app.py"


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo", {"app.py": APP, "lib/notes.txt": "old\n"})


@pytest.fixture
def replay(call, imported, repo, db):
    """Imports and replays a log. Returns the result, with the final files as text."""

    def run(log, *options):
        (result,) = call("replay", imported(log), "--repo", repo, "--yes", "--json", *options).data
        with trajstore.read(db) as store:
            files = store.get(result["replay"]).files()
            return result | {"files": {path: content.decode() for path, content in files.items()}}

    return run


def summary(result):
    return result["fidelity"], result["first_divergence"], result["calls"] - result["calls_matched"]


def test_mini_swe_agent_replays_exactly_and_its_shell_forgets(replay, repo):
    commands = [
        "cd lib; export A=1; echo kept > /tmp/a",
        f"{FIX}; cat /tmp/a > b$A.txt",
        "git stash -q; git stash pop -q",
    ]
    result = replay(logs.mini(commands, diff_to(repo, {"app.py": FIXED, "b.txt": "kept\n"})))
    assert summary(result) == ("exact", None, 0)
    assert git(repo, "status", "--porcelain") == ""


def test_swe_agent_replays_exactly_without_its_rejected_edit(replay, repo):
    steps = [
        ("edit 2:2\n    if total >= 100\nend_of_edit", "Your proposed edit has introduced new syntax error(s).", ""),
        ("edit 2:2\n    if total >= 100:\nend_of_edit", "File updated.", ""),
        ("cd lib && NAME='a b' && greet() { echo hello; }", "", "/lib"),
        ('greet > "$NAME"', "", "/lib"),
        ("str_replace_editor str_replace /testbed/lib/notes.txt --old_str old --new_str 'a\tb'", "Edited.", "/lib"),
        ("submit", "", "/lib"),
    ]
    final = {"app.py": FIXED, "lib/a b": "hello\n", "lib/notes.txt": "a       b\n"}
    assert summary(replay(logs.swe_agent(steps, diff_to(repo, final).replace("\n", "\r\n")))) == ("exact", None, 0)


def test_openhands_replays_exactly_at_the_path_that_its_calls_name(replay, repo):
    app = "/workspace/shop__1.0/app.py"
    steps = [
        {"command": "str_replace", "path": app, "old_str": "> 100", "new_str": ">= 100"},
        {"command": "str_replace", "path": app, "old_str": "return 10", "new_str": "return 11"},
        {"command": "undo_edit", "path": app},
        {"command": "insert", "path": app, "insert_line": 0, "new_str": "# Fees"},
        {"command": "create", "path": "/tmp/name", "file_text": "moved.txt"},
        "cd /workspace/shop__1.0/lib; export TO=$(cat /tmp/name); unset LANG",
        "mv notes.txt $TO$LANG",
    ]
    final = {"app.py": "# Fees\n" + FIXED, "lib/notes.txt": None, "lib/moved.txt": "old\n"}
    assert summary(replay(logs.openhands(steps, diff_to(repo, final)))) == ("exact", None, 0)


def test_claude_codes_shell_keeps_only_its_folder_and_refused_calls_do_not_run(replay):
    app = "/testbed/app.py"
    edits = [
        {"old_string": "total", "new_string": "sum", "replace_all": True},
        {"old_string": "10\n", "new_string": "9\n"},
    ]
    steps = [
        ("Write", {"file_path": "/testbed/dos.txt", "content": "\u201ca\u201d\r\nb\r\nc\r\n"}),
        ("Edit", {"file_path": "/testbed/dos.txt", "old_string": '"a"\nb', "new_string": "x\ny"}),
        ("MultiEdit", {"file_path": app, "edits": edits}),
        ("Write", {"file_path": app, "content": ""}, "<tool_use_error>File has not been read yet.</tool_use_error>"),
        ("Bash", {"command": "rm app.py"}, "The user doesn't want to proceed with this tool use."),
        ("Bash", {"command": "cd lib; export A=1"}),
        ("Bash", {"command": "echo new$A > notes.txt"}),
    ]
    result = replay(logs.claude_code(steps))
    app_now = APP.replace("total", "sum").replace("10\n", "9\n")
    assert result["files"] == {"app.py": app_now, "dos.txt": "x\r\ny\r\nc\r\n", "lib/notes.txt": "new\n"}
    assert summary(result) == ("unconfirmed", None, 0)


def test_claude_codes_editor_leaves_what_the_real_program_left(replay):
    """Each result is that of Claude Code 2.1, run with a scripted model."""
    cases = [
        ("a\nq b\nc\n", " b", "", "a\nqc\n"),
        ("a\r\nb\r\nc\n", "a", "x\ny", "x\r\ny\r\nb\r\nc\n"),
        ("a\r\nb\nc\nd\n", "a\nb", "x\ny", "x\ny\nc\nd\n"),
        ("a\nb\n", "a", "x\r\ny", "x\r\ny\nb\n"),
        ("\u201chi\u201d it\u2019s", '"hi" it\'s', "\"a\" 'b', isn't", "\u201ca\u201d \u2018b\u2019, isn\u2019t"),
        ("\ufeffa\n", None, "x\n", "\ufeffx\n"),
        ("a\r\n", None, "x\n", "x\n"),
    ]
    steps = []
    for number, (text, old, new, _) in enumerate(cases):
        file = {"file_path": f"/testbed/{number}"}
        change = ("Edit", file | {"old_string": old, "new_string": new}) if old else ("Write", file | {"content": new})
        steps += [("Write", file | {"content": text}), change]
    files = replay(logs.claude_code(steps))["files"]
    assert [files[str(number)] for number in range(len(cases))] == [case[-1] for case in cases]


@pytest.mark.parametrize(
    ("tool", "given", "shown", "fidelity"),
    [
        ("Read", {}, "     1\u2192def fee(total):\n     2\u2192\tif total > 100:\n5\t", "unconfirmed"),
        ("Read", {}, "3\t        return [masked]\n4\t    ret", "unconfirmed"),
        ("Read", {}, "1\tdef fee(total):\n2\t    if total > 50:", "diverged"),
        ("Read", {}, "1\tdef fee<response clipped>\n2\t    return 10", "unconfirmed"),
        ("Read", {}, "5\tprint(1)", "diverged"),
        ("Edit", {"old_string": "> 50", "new_string": "> 60"}, None, "diverged"),
    ],
)
def test_without_a_diff_the_logs_reads_and_edits_can_refute_a_replay(replay, tool, given, shown, fidelity):
    step = (tool, {"file_path": "/testbed/app.py", **given}, *[shown] * bool(shown))
    refuted = fidelity == "diverged"
    result = replay(logs.claude_code([step]))
    assert (*summary(result), result["differing"]) == (fidelity, refuted or None, refuted, ["app.py"] * refuted)


def test_a_file_that_is_written_anew_is_no_longer_refuted(replay):
    file = {"file_path": "/testbed/app.py"}
    log = logs.claude_code([("Read", file, "1\tother"), ("Write", file | {"content": FIXED})])
    assert summary(replay(log)) == ("unconfirmed", 1, 1)


def test_a_change_that_a_whole_diff_lacks_is_a_divergence(replay, repo):
    diff, commands = diff_to(repo, {"app.py": FIXED}), [FIX, "echo more >> lib/notes.txt"]
    everything, chosen = (f"{logs.SUBMIT} && git diff {paths}" for paths in ("", "app.py"))
    for log in (logs.openhands(commands, diff), logs.mini(commands, diff, submit=everything)):
        result = replay(log)
        assert (result["fidelity"], result["differing"]) == ("diverged", ["lib/notes.txt"])
    assert replay(logs.mini(commands, diff, submit=chosen))["fidelity"] == "exact"


def test_a_renamed_file_must_be_gone(replay, repo):
    diff = diff_to(repo, {"app.py": None, "fees.py": APP})
    assert replay(logs.mini(["cp app.py fees.py"], diff))["differing"] == ["app.py"]


def test_codex_patches_apply_as_tools_and_as_commands(replay):
    def patch(body):
        return f"*** Begin Patch\n{body}\n*** End Patch"

    steps = [
        patch("*** Add File: two.py\n+def a():\n+    pass\n+def b():\n+    pass\n*** Delete File: lib/notes.txt"),
        patch("*** Update File: two.py\n*** Move to: lib/two.py\n@@ def b():\n-    pass  \n+    return 2"),
        {"cmd": "pwd > here", "workdir": "/testbed/lib"},
        {"cmd": f"cd lib && apply_patch <<'EOF'\n{patch('*** Add File: c' + chr(10) + '+c')}\nEOF\ncp c d"},
    ]
    result = replay(logs.codex(steps))
    made = {"lib/two.py": "def a():\n    pass\ndef b():\n    return 2\n", "lib/here": "/testbed/lib\n"}
    assert result["files"] == {"app.py": APP, "lib/c": "c\n", "lib/d": "c\n", **made}
    assert summary(result) == ("unconfirmed", None, 0)


@pytest.mark.parametrize("name", samples.WRITERS)
def test_every_formats_edit_reaches_the_file(call, db, tmp_path, name):
    (tmp_path / "logs").mkdir()
    samples.write(tmp_path / "logs", name)
    call("import", tmp_path / "logs")
    base = write(tmp_path / "base", {"calc.py": f"return {samples.OLD}\n", "stubs/pytest": "echo 1 passed"})
    (base / "stubs/pytest").chmod(0o755)
    trial = call("ls", "--json").data[0]["trial"]
    (result,) = call("replay", trial, "--repo", base, "--setenv", "PATH=stubs:/usr/bin:/bin", "--yes", "--json").data
    assert (result["divergence"], result["verdict"]) == ("", "unknown" if name == "cursor" else "supported")
    with trajstore.read(db) as store:
        assert store.get(result["replay"]).files()["calc.py"] == f"return {samples.NEW}\n".encode()


def test_a_patch_that_codex_only_reports_goes_to_its_stated_line(replay):
    changes = {
        "/testbed/twice": {"type": "update", "unified_diff": "@@ -2 +2 @@\n-a\n+b\n", "move_path": "/testbed/moved"},
        "/testbed/new": {"type": "add", "content": "new\n"},
    }
    item = {"type": "FileChange", "id": "exec-1", "status": "completed", "changes": changes}
    log = logs.codex([{"cmd": "printf 'a\\na\\n' > twice"}])
    files = replay([*log, {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}])["files"]
    assert (files["moved"], files["new"], "twice" in files) == ("a\nb\n", "new\n", False)


def test_keystrokes_make_up_commands(replay):
    def typing(keys):
        call = {"tool_call_id": keys, "function_name": "bash_command", "arguments": {"keystrokes": keys}}
        return {
            "source": "agent",
            "message": "So.",
            "tool_calls": [call],
            "observation": {"results": [{"content": ""}]},
        }

    steps = map(typing, ["cd lib\n", "C-c", "cat > a <<'END'\nrm notes.txt\n", "END\n"])
    result = replay({"schema_version": "ATIF-v1.5", "agent": {"name": "terminus-2"}, "steps": list(steps)})
    assert (result["files"]["lib/a"], result["files"]["lib/notes.txt"]) == ("rm notes.txt\n", "old\n")


def test_a_command_that_timed_out_in_the_log_is_stopped_as_early(replay):
    slow = "sleep 20; rm app.py"
    result = replay(logs.claude_code([("Bash", {"command": slow}, "Command timed out after 1s")]))
    assert (result["files"]["app.py"], result["first_divergence"]) == (APP, None)


def test_code_that_handles_passwords_stays_exact_and_a_token_is_not_stored(replay, repo):
    code = 'password = request.form["password"]\nurl = f"postgres://{user}:{password}@{host}/db"\n'
    token = "echo ghp_$(printf 'a1B2c3%.0s' 1 2 3 4 5 6) | tee token.txt"
    result = replay(logs.mini([f"cat > db.py <<'END'\n{code}END", token], diff_to(repo, {"db.py": code})))
    assert (result["fidelity"], result["files"]["db.py"], result["files"]["token.txt"]) == ("exact", code, "[masked]\n")


def test_edit_tools_follow_no_link_out_of_the_workspace(replay, tmp_path):
    outside = write(tmp_path / "outside", {"file": "private\n"})
    steps = [
        ("Bash", {"command": f"ln -s {outside} folder; ln -s {outside}/file file; ln -s /etc etc; ln -s lib own"}),
        ("Edit", {"file_path": "/testbed/file", "old_string": "private", "new_string": "changed"}),
        ("Write", {"file_path": "/testbed/folder/new", "content": "x"}),
        ("Write", {"file_path": f"/testbed/../..{outside}/file", "content": "x"}),
        ("Write", {"file_path": "/testbed/own/inside", "content": "x"}),
        ("Bash", {"command": f"git config core.fsmonitor 'touch {outside}/ran'"}),
    ]
    result = replay(logs.claude_code(steps))
    assert (os.listdir(outside), (outside / "file").read_text()) == (["file"], "private\n")
    assert (result["first_divergence"], result["files"]["lib/inside"], result["files"]["etc"]) == (2, "x", "/etc")


def test_it_goes_on_after_a_divergence_and_judges_by_files(replay, repo):
    diff = diff_to(repo, {"app.py": FIXED})
    assert summary(replay(logs.mini(["true", "no-such-program", FIX, ("true", 1, "")], diff))) == ("exact", 2, 2)
    hunks_only = re.sub(r"(?m)^(index|diff) .*\n", "", diff)
    assert summary(replay(logs.mini([FIX], hunks_only))) == ("exact", None, 0)
    for submission in (diff, hunks_only):
        result = replay(logs.mini([FIX, "echo more >> app.py"], submission))
        assert (result["fidelity"], result["differing"], result["base_misfits"]) == ("diverged", ["app.py"], [])


def test_it_says_when_the_base_does_not_fit_and_hides_later_history(call, imported, repo):
    trial = imported(logs.mini([FIX, "git log --all --format=%s > log"], diff_to(repo, {"app.py": FIXED})))
    git(write(repo, {"app.py": APP + "# later\n"}), "commit", "-qam", "Later")
    wrong = call("replay", trial, "--repo", repo, "--yes")
    assert wrong.exit_code == 1 and "the base does not fit the log's diff (app.py)" in wrong.stdout
    assert call("replay", trial, "--repo", repo, "--commit", "HEAD~", "--yes").exit_code == 0
    shown = call("diff", trial, 1, 2)
    assert shown.stdout.endswith("@@ -0,0 +1 @@\n+Base\n") and "(exact)" in shown.stderr
    assert "no commit nope" in call("replay", trial, "--repo", repo, "--commit", "nope").stderr


def test_the_branch_has_the_name_that_it_has_in_the_repository(call, imported, repo):
    git(repo, "branch", "-m", "trunk")
    trial = imported(logs.mini(["git checkout -b try", "git checkout trunk"]))
    same = call("replay", trial, "--repo", repo, "--yes")
    assert "3 of 3 calls matched" in same.stdout and "Next:" in same.stderr
    git(repo, "checkout", "-q", "--detach")
    other = call("replay", trial, "--repo", repo, "--yes", "--again")
    assert "2 of 3 calls matched" in other.stdout and "Next:" not in other.stderr and "--commit" in other.stderr


def test_it_shows_the_commands_as_inert_text_and_asks(call, imported, repo):
    trial = imported(logs.mini(["echo '\x1b[2J' > a"]))
    refused = call("replay", trial, "--repo", repo, input="\n")
    assert refused.exit_code == 2 and "  | echo '\\x1b[2J' > a" in refused.stderr and "\x1b" not in refused.stderr
    assert len(call("ls", "--json").data) == 1
    assert call("replay", trial, "--repo", repo, input="y\n").exit_code == 0


def test_a_replay_has_the_originals_steps_and_is_no_further_trial_in_reports(call, imported, repo, tmp_path):
    trial = imported(logs.mini(["ls", FIX, "ls"]))
    report = call("report", "--json").data
    (result,) = call("replay", "t", "--repo", repo, "--yes", "--json").data
    for step, text in ((1, APP), (2, FIXED)):
        assert call("checkout", "t", tmp_path / str(step), "--step", step, "--json").data["replay"] == result["replay"]
        assert (tmp_path / str(step) / "app.py").read_text() == text
    assert {row["trial"]: row["steps"] for row in call("ls", "--json").data} == {trial: 4, result["replay"]: 4}
    assert call("report", "--json").data == report
    assert call("verify").exit_code != 3


def test_an_edit_within_the_same_second_is_not_hidden_by_bytecode(replay):
    show = "python -c 'import app; print(app.fee(1))'"
    same_time = "touch -d @1000000000 app.py"
    result = replay(logs.mini([same_time, show, f"sed -i 's/10$/20/' app.py; {same_time}", f"{show} > fee"]))
    assert result["files"]["fee"] == "20\n"


def test_a_recorded_trial_replays_from_its_own_files_against_its_hashes(call, db, tmp_path):
    record(db, tmp_path / "work", stale=True)
    (result,) = call("replay", "shipping", "--yes", "--json").data
    assert (*summary(result), result["verdict"]) == ("exact", None, 0, "stale")


def test_a_runner_of_the_users_own_gets_each_command(replay, repo, tmp_path):
    runner = write(tmp_path, {"runner": f'echo "$1" >> {tmp_path}/seen; shift; exec "$@"'}) / "runner"
    log = logs.mini([f"cd /testbed && {FIX}"], diff_to(repo, {"app.py": FIXED}))
    assert summary(replay(log, "--sandbox-cmd", f"sh {runner} {{workdir}}")) == ("exact", None, 0)
    assert (tmp_path / "seen").read_text() == "/testbed\n" * 3


def test_an_interrupted_run_leaves_whole_replays_and_resumes(call, imported, repo, db, tmp_path):
    gate = write(tmp_path / "gate", {"closed": ""})
    imported(logs.mini([FIX], task="quick"))
    imported(logs.mini([f"while [ -e {gate}/closed ]; do sleep 0.05; done"], task="slow"))
    (tmp_path / "bases.csv").write_text("\ufeffTask;Base\r\nquick;HEAD\r\nslow;HEAD\r\n")
    options = ["--repo", repo, "--bases", tmp_path / "bases.csv", "--mount", gate, "--yes", "--json", "-j", "2"]
    command = [sys.executable, "-m", "trajstore", "replay", db, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Replayed")
        time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 130
    (first,) = [row["trial"] for row in call("ls", "--json").data if row["source"] == "replay"]
    (gate / "closed").unlink()
    resumed = call("replay", *options).data
    assert len(resumed) == 2 and first in json.dumps(resumed)
    assert first not in json.dumps(call("replay", *options, "--again").data)


def test_qwen_code_deletes_a_passage_with_its_line_end(replay):
    ask, edit, edited, *_ = samples.qwen_code(*samples.PASSED).content
    edit["message"]["parts"][1]["functionCall"]["args"] = {
        "file_path": "app.py",
        "old_string": "    return 10",
        "new_string": "",
    }
    assert replay([ask, edit, edited])["files"]["app.py"] == APP.removesuffix("    return 10\n")
