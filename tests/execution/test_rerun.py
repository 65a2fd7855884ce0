import pytest

import trajstore
from tests.execution import logs
from tests.execution.logs import write

OLD, NEW = "FEE = 10\n", "FEE = 12\n"
CHECK = "import app; assert app.FEE == 12"
CLIENT = "from web.test import client; assert client.FEE == 12"


def record(db, folder, files, command):
    write(folder, {"app.py": OLD, "web/test/client.py": OLD})
    checks = [command.split()] if "validate" in command else []
    with trajstore.open(db) as store, store.trial("t", workspace=folder, checks=checks) as trial:
        trial.decision("Edit.")
        with trial.tool("write", {"path": "app.py"}):
            write(folder, files)
        trial.decision("Check.")
        trial.run(command)
        trial.claim("Done.")
    return trial.id


def test_it_has_neither_the_callers_variables_nor_their_files(call, db, tmp_path, monkeypatch):
    script = f"""import app, os, pathlib
print(os.environ.get("SERVICE_TOKEN"))
if os.path.exists("{tmp_path}/armed"):
    pathlib.Path("{tmp_path}/escaped").touch()
assert app.FEE == 12
"""
    record(db, tmp_path / "work", {"app.py": NEW, "test_app.py": script}, "python test_app.py")
    (tmp_path / "armed").touch()
    monkeypatch.setenv("SERVICE_TOKEN", "correct horse battery")
    assert call("rerun", "t", "--yes", "--json").data["output"] == "None\n"
    assert not (tmp_path / "escaped").exists()
    assert call("rerun", "t", "--yes", "--json", "--no-sandbox").data["output"] == "[masked]\n"
    assert (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    ("files", "command", "passes"),
    [
        ({"app.py": NEW, "tests/t.py": "import app; assert app.FEE == 12"}, "python -m tests.t", False),
        ({"app.py": NEW, "test_app.py": "import app; assert app.FEE > 0"}, "python test_app.py", True),
        ({"app.py": NEW, "verify.py": "import app; assert app.FEE > 0"}, "python verify.py", True),
        ({"new.py": NEW, "test_new.py": "import new; assert new.FEE"}, "python test_new.py", False),
        ({"validate.py": "import app; assert app.FEE", "README.md": "Validates."}, "python validate.py", False),
        ({"test_app.py": "import app; assert app.FEE == 12"}, "echo FEE=12 > app.py; python test_app.py", None),
        ({"app.py": "FEE=12\n", "test_app.py": CHECK}, "echo FEE=12 > app.py; python test_app.py", None),
        ({"web/test/client.py": NEW, "test_app.py": CLIENT}, "python test_app.py", None),
        ({"debugger.py": NEW, "test_app.py": CHECK.replace("app", "debugger")}, "python test_app.py", False),
        ({"debug_tools.py": NEW, "test_app.py": CHECK.replace("app", "debug_tools")}, "python test_app.py", None),
        ({"app.py": NEW, "repro.py": "", "test_app.py": "import app; assert app.FEE"}, "python test_app.py", True),
        ({"app.py": NEW, "test_app.py": CHECK}, "git diff --stat && python test_app.py", False),
    ],
)
def test_the_control_keeps_the_tests_and_takes_out_the_work(call, db, tmp_path, files, command, passes):
    if "git" in command:
        logs.repository(tmp_path / "work", {"app.py": OLD})
    trial = record(db, tmp_path / "work", files, command)
    done = call("rerun", "t", "--control", "--yes", "--json")
    assert (done.data["reproduced"], done.data["passes_without_change"]) == (True, passes)
    assert done.exit_code == int(bool(passes))
    with trajstore.open(db) as store:
        notes = [store.judge(trial).notes, call("ls", "--json").data[0]["notes"], call("verify", "--json").stdout]
    assert ["passes_without_change" in each for each in notes] == [bool(passes)] * 3


def test_a_control_on_a_replay_qualifies_the_originals_verdict(call, imported, tmp_path):
    base = write(tmp_path / "base", {"app.py": OLD, "test_app.py": "import app; assert app.FEE; print('1 passed')"})
    trial = imported(logs.mini(["sed -i s/10/12/ app.py", ("python test_app.py", 0, "1 passed\n")]))
    call("replay", trial, "--repo", base, "--yes")
    assert "also passes without the changes to app.py" in call("rerun", trial, "--control", "--yes").stdout
    assert ["passes_without_change" in row["notes"] for row in call("ls", "--json").data] == [True, True]


def test_a_replay_that_lost_the_change_does_not_accuse_the_original(call, imported, tmp_path):
    base = write(tmp_path / "base", {"app.py": OLD, "test_app.py": "import app; assert app.FEE; print('1 passed')"})
    trial = imported(logs.mini(["no-such-editor app.py", ("python test_app.py", 0, "1 passed\n")]))
    call("replay", trial, "--repo", base, "--yes")
    assert "not stored for trial" in call("rerun", trial, "--control", "--yes").stderr
    assert [row["notes"] for row in call("ls", "--json").data if row["trial"] == trial] == [[]]
    assert call("bisect", trial, "--yes", "--json", "--", "true").data["exact"] is False


@pytest.mark.parametrize(("folder", "passes"), [("tests/", None), ("", True)])
def test_an_installed_copy_of_the_change_is_no_reason_to_accuse(call, db, tmp_path, monkeypatch, folder, passes):
    installed = write(tmp_path / "installed", {"app.py": NEW})
    monkeypatch.setenv("PYTHONPATH", str(installed))
    files = {"app.py": NEW, f"{folder}test_app.py": CHECK if folder else "import app; assert app.FEE"}
    record(db, tmp_path / "work", files, f"python {folder}test_app.py")
    options = ["--yes", "--json", "--mount", installed, "--setenv", f"PYTHONPATH={installed}"]
    assert call("rerun", "t", "--control", *options).data["passes_without_change"] is passes
    assert "installed copy of app" in call("bisect", "t", *options).stderr
