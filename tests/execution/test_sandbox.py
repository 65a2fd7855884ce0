"""The walls, tried on the test's own files and on a server of its own."""

import os
import shutil
import socket
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from trajstore.base.errors import TrajstoreError
from trajstore.execution.bubblewrap import run_within
from trajstore.execution.sandbox import Sandbox
from trajstore.execution.walls import Walls, hidden, readable, writable
from trajstore.store.database import Database
from trajstore.workspace import process
from trajstore.workspace.folders import scratch_folder


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def box(work):
    with Sandbox().around(work, "/testbed") as enclosure:
        yield enclosure


@pytest.fixture
def connect():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield [sys.executable, "-c", f"import socket; socket.create_connection({server.getsockname()}, 2)"]


def running(word):
    return (
        subprocess.run(["grep", "-qsa", word[:-1] + f"[{word[-1]}]", *Path("/proc").glob("[0-9]*/cmdline")]).returncode
        == 0
    )


def test_only_the_workspace_and_a_private_tmp_can_be_written(box, work, tmp_path):
    assert box.run("pwd; echo a > a; echo b > /tmp/b").output == "/testbed\n"
    assert (work / "a").read_text() == "a\n"
    assert box.run("cat /tmp/b").output == "b\n" == (box.tmp / "b").read_text()
    for folder in ("/", "/usr", "/etc", sys.prefix):
        assert box.run(["test", "-w", folder]).exit_code == 1
    box.run(f"echo c > {tmp_path}/outside")
    assert not (tmp_path / "outside").exists()


def test_the_home_folder_and_the_callers_variables_are_not_there(work, monkeypatch):
    (Path.home() / "diary").write_text("private")
    monkeypatch.setenv("SERVICE_PASSWORD", "private")
    with Sandbox(variables={"GIVEN": "yes"}).around(work) as box:
        output = box.run(f"cat {Path.home()}/diary ~/diary; env; cat /proc/*/environ").output
    assert "private" not in output and "GIVEN=yes" in output


def test_there_is_no_network_unless_the_walls_allow_it(box, connect):
    assert "refused" in box.run(connect).output
    assert run_within(Walls((readable(Path("/")),), {}, network=True), connect, "/", timeout=30).exit_code == 0


def test_a_mount_is_read_only_and_shows_no_open_store(work, tmp_path):
    (tmp_path / "data").write_text("shown")
    with Database(tmp_path / "run.db", create=True), Sandbox(mounts=(tmp_path,)).around(work) as box:
        output = box.run(f"cd {tmp_path}; cat data run.db; echo changed > data").output
    assert "shown" in output and "SQLite" not in output
    assert (tmp_path / "data").read_text() == "shown"


def test_open_walls_hide_what_they_are_told_to(work, tmp_path):
    (tmp_path / "answer").write_text("42")
    walls = Walls((readable(Path("/")), hidden(tmp_path), writable(work), writable(work, Path("/new/place"))), {})
    done = run_within(walls, ["sh", "-c", f"touch a /new/place/b ../c; ls {tmp_path}"], work, timeout=30)
    assert done.output.endswith("\nwork\n") and "Read-only" in done.output
    assert sorted(os.listdir(work)) == ["a", "b"]


@pytest.mark.parametrize("place", ["/usr/src/no-such/app", "/tmp/deep/app", "/tmp", "/root/my app"])
def test_the_workspace_appears_at_the_logs_path(work, place):
    with Sandbox().around(work, place) as box:
        assert box.run("touch made; pwd").output == place + "\n"
    assert (work / "made").exists()


def test_no_mount_point_is_made_through_a_link(work):
    with Sandbox().around(work, "/tmp/deep/app") as box:
        (box.tmp / "deep").symlink_to(work)
        with pytest.raises(TrajstoreError, match="contains a symbolic link"):
            box.run("true")


@pytest.mark.parametrize("sandbox", [Sandbox(), Sandbox(off=True), Sandbox(runner=("env",))], ids=lambda s: s.kind)
def test_limits_hold_and_no_process_is_left(work, sandbox, monkeypatch):
    monkeypatch.setattr(process, "OUTPUT_LIMIT_BYTES", 8 * 2**20)
    seconds = f"600.{os.getpid()}"
    with sandbox.around(work) as box:
        assert box.run(f"setsid sleep {seconds} & sleep 0.05; echo left; exit 3").exit_code == 3
        stopped = box.run(f"echo begun; setsid sleep {seconds} & sleep {seconds}", timeout=1)
        flood = box.run("yes")
    assert (stopped.status, stopped.exit_code, stopped.output) == ("timed_out", None, "begun\n")
    assert flood.status == "cancel_confirmed" and len(flood.output) < 3 * 2**20
    assert not running(seconds)


def test_an_environment_under_the_home_folder_works_and_shows_nothing_else(work):
    venv.create(Path.home() / "env", symlinks=True)
    (Path.home() / "diary").write_text("private")
    with Sandbox(Path.home() / "env").around(work) as box:
        output = box.run(f"python -c 'import sys, json; print(sys.prefix)'; ls {Path.home()}").output
    assert output == f"{Path.home()}/env\nenv\n"


def test_a_runner_that_mounts_nothing_never_gets_the_real_project(work, tmp_path):
    (tmp_path / "project").mkdir()
    with Sandbox(runner=("env", "SEEN={workdir}")).around(work, str(tmp_path / "project")) as box:
        assert box.run(f"cd {tmp_path}/project && touch made && echo $SEEN").output == f"{tmp_path}/project\n"
    assert (os.listdir(work), os.listdir(tmp_path / "project")) == (["made"], [])


def test_a_runner_that_fails_is_no_failed_command(work):
    with pytest.raises(TrajstoreError, match="did not start the command"), Sandbox(runner=("false",)).around(work):
        pass


def test_without_bubblewrap_it_refuses_and_names_the_ways_forward(monkeypatch, tmp_path):
    failing = shutil.which("false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TrajstoreError, match=r"apt-get install bubblewrap.*--sandbox-cmd.*--no-sandbox"):
        Sandbox().require()
    (tmp_path / "bwrap").symlink_to(failing)
    with pytest.raises(TrajstoreError, match=r"user namespaces.*--sandbox-cmd.*--no-sandbox"):
        Sandbox().require()


def test_a_scratch_folder_goes_without_touching_what_its_links_name(tmp_path):
    (tmp_path / "kept").touch(0o640)
    with scratch_folder() as folder:
        (folder / "locked").mkdir()
        (folder / "locked/link").symlink_to(tmp_path / "kept")
        (folder / "locked").chmod(0o500)
    assert not folder.exists() and (tmp_path / "kept").stat().st_mode & 0o777 == 0o640
