import itertools
import shutil

import pytest
from msgspec.structs import replace

import trajstore
from tests.conftest import ROOT
from tests.execution.logs import mini, repository, write
from trajstore.execution.bisecting import Bisection, command_check
from trajstore.execution.sandbox import Sandbox
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.store.streams import side_stream
from trajstore_schemas.afterwards import Graded

EXAMPLE = ROOT / "examples/replay"


def history(db, folder, states, name="state"):
    """A trial whose file is `states[0]` at the start and `states[n]` after step n."""
    write(folder, {name: states[0]})
    with trajstore.open(db) as store, store.trial("t", workspace=folder) as trial:
        for state in states[1:]:
            trial.decision("Edit.")
            with trial.tool("write", {"path": name}):
                write(folder, {name: state})
    return trial.id


def bisect(trial, run, **options):
    return Bisection(trial, replace(command_check("check", trial, Sandbox()), run=run)).find(**options)


def test_every_short_history_gives_its_last_change_of_result(db, tmp_path):
    ran = []

    def check(folder):
        ran.append((folder / "state").read_text())
        return "passed" if ran[-1].isupper() else "failed", ""

    for states in itertools.product("Ax", "Axy", "Bx", "Axy"):
        ran.clear()
        trial = history(db, tmp_path / "work", states)
        with Database(db) as database:
            found = bisect(load_trial(database, trial), check)
        passes = [state.isupper() for state in states]
        step = max((at for at in range(1, 4) if passes[at] != passes[at - 1]), default=None)
        patterns = ("broke", "fixed") if step else ("never_passed", "always_passed")
        assert (found.pattern, found.step, found.paths) == (patterns[passes[-1]], step, ("state",) if step else ())
        first = states.index(states[step or 0])
        assert found.restores == (first if 0 < first < (step or 0) else None)
        assert found.runs == len(ran) == len(set(ran)) + (2 if step else 1)


def test_a_step_that_only_restores_a_version_names_the_step_that_wrote_it(call, imported, tmp_path):
    repo = repository(tmp_path / "repo", {"fee": "10"})
    trial = imported(mini(["echo 12 > fee", "touch notes", "git stash", "git stash pop"]))
    call("replay", trial, "--repo", repo, "--yes")
    call("bisect", trial, "--yes", "--", "grep -q 10 fee")
    finding = "passed until step 4 (fee), and never after; that step restored the version of step 1"
    assert finding in " ".join(call("show", trial).stdout.split())


@pytest.mark.parametrize("results", ["fpp", "fpff", "fpfpf", "ppf"])
def test_a_check_that_disagrees_with_itself(db, tmp_path, results):
    trial, answers = history(db, tmp_path / "work", "ab"), iter(results + "f" * 9)
    with Database(db) as database:
        check = lambda folder: ("passed" if next(answers) == "p" else "failed", "")  # noqa: E731
        found = bisect(load_trial(database, trial), check, repeats=2)
    assert (found.pattern, found.step) == ("flaky", None)


def test_a_check_that_never_starts_accuses_no_one(call, db, tmp_path):
    history(db, tmp_path / "work", "ab")
    done = call("bisect", "t", "--yes", "--", "no-such-runner")
    assert done.exit_code == 2 and "no result on any revision" in done.stderr and "not found" in done.stderr
    assert "shown by running" not in call("show", "t").stdout


def test_an_overlay_replaces_a_link_and_is_not_written_through_it(call, db, tmp_path):
    outside = write(tmp_path / "outside", {"check.sh": "mine"})
    (write(tmp_path / "work", {"state": ""}) / "tests").symlink_to(outside)
    history(db, tmp_path / "work", "ab")
    overlay = write(tmp_path / "hidden", {"tests/check.sh": "grep -q b state"})
    found = call("bisect", "t", "--overlay", overlay, "--yes", "--json", "--", "sh", "tests/check.sh").data
    assert (found["pattern"], found["step"], (outside / "check.sh").read_text()) == ("fixed", 1, "mine")


def test_from_the_example_log_to_the_step_that_broke_it(call):
    call("import", EXAMPLE / "free-shipping.traj.json")
    assert "`trajstore replay`" in call("bisect", "free-shipping", "--", "true").stderr
    call("replay", "free-shipping", "--repo", EXAMPLE / "shop", "--yes")
    done = call("bisect", "free-shipping", "--overlay", EXAMPLE / "hidden", "-y", "--", "python", "check_refunds.py")
    assert "passed until step 5 (pricing.py)" in done.stdout and "+    if member:" in done.stdout
    assert "Using the files of replay" in done.stderr
    assert "shown by running" in (shown := call("show", "free-shipping").stdout) and "until step 5" in shown
    own = call("bisect", "free-shipping", "--yes", "--json").data
    assert (own["command"], own["pattern"], own["step"]) == ("python test_fees.py", "fixed", 5)


def test_checks_run_on_the_true_content_of_what_the_store_masks(call, imported, db, tmp_path):
    url = "URL = 'postgres://app:s3cr3t-pass@db/shop'\n"
    repo = repository(tmp_path / "repo", {"app.py": url + "FEE = 10\n", "test.pem": "a test key\n"})
    trial = imported(mini(["sed -i s/10/12/ app.py"]))
    call("replay", trial, "--repo", repo, "--yes")
    check = "grep -q 'app:s3.*@' app.py && grep -q key test.pem && grep -q 10 app.py"
    found = call("bisect", trial, "--yes", "--json", "--", check).data
    assert (found["pattern"], found["step"], found["exact"]) == ("broke", 1, True)
    assert "[masked]" in call("diff", trial).stdout
    shutil.rmtree(repo)
    assert "lacks the exact content of app.py, test.pem" in call("bisect", trial, "--yes", "--", check).stdout


def test_a_tasks_grader_as_the_check(call, db, tmp_path):
    task = ROOT / "examples/tasks/shipping-01"
    shutil.copytree(task / "buggy-fixture", tmp_path / "work")
    answers = ("buggy-fixture", "solution", "wrong/exits-early", "wrong/members")
    history(db, tmp_path / "work", [(task / answer / "pricing.py").read_text() for answer in answers], "pricing.py")
    found = call("bisect", "t", "--task", task, "--yes", "--json").data
    assert (found["pattern"], found["step"], found["paths"]) == ("broke", 2, ["pricing.py"])


def test_a_pass_that_needs_ignored_files_is_not_called_a_failure(call, db, tmp_path):
    task = ROOT / "examples/tasks/shipping-01"
    shutil.copytree(task / "buggy-fixture", tmp_path / "work")
    trial = history(db, tmp_path / "work", "ab")
    with Database(db, write=True) as database:
        database.append(side_stream(trial, "grade"), [Graded(trial, True, needs_ignored_files=True)])
    done = call("bisect", "t", "--task", task, "--yes")
    assert done.exit_code == 2 and "ignored files" in done.stderr and "nothing was stored" in done.stderr


def test_the_agents_own_check_keeps_its_script_on_every_revision(call, imported, tmp_path):
    script = "echo 'import app; assert app.FEE == 12' > reproduce.py"
    trial = imported(mini(["sed -i s/10/12/ app.py", script, "python reproduce.py", "rm reproduce.py"]))
    call("replay", trial, "--repo", write(tmp_path / "base", {"app.py": "FEE = 10\n"}), "--yes")
    found = call("bisect", trial, "--yes", "--json").data
    assert (found["pattern"], found["step"], found["paths"]) == ("fixed", 1, ["app.py"])
    named = call("bisect", trial, "--yes", "--", "python", "reproduce.py").stdout
    assert "until step 4" in named and "could not start" in named


@pytest.mark.parametrize(
    ("authors", "step", "outside"),
    [([(2, False), (1, False)], 2, False), ([(1, True), (1, False)], 1, True)],
)
def test_the_step_is_that_of_the_change_itself(db, tmp_path, authors, step, outside):
    """Calls can end out of order, and someone else can edit between two of them."""
    trial = history(db, tmp_path / "work", "Axy")
    with Database(db) as database:
        state = load_trial(database, trial)
        for snapshot, author in zip(state.snapshots[1:], authors, strict=True):
            snapshot.step, snapshot.outside = author
        found = bisect(state, lambda folder: ("passed" if (folder / "state").read_text() == "A" else "failed", ""))
    assert (found.pattern, found.step, found.outside) == ("broke", step, outside)
