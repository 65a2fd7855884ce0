"""What the user docs of a release show stays. Each release adds its lines to promises.txt."""

import inspect
import json
import shutil
from pathlib import Path

import click
import msgspec
import pytest

import trajstore
from docs.generate import contexts
from trajstore.cli.scan import FoundHint
from trajstore.harness.grading.regrading import Regraded
from trajstore.query.tables import TABLES
from trajstore.review.suggesting.first_pass import SuggestionCounts
from trajstore.store.schema import FORMAT_VERSION
from trajstore_replay.detectors.hint import MEANINGS
from trajstore_replay.failures.triage import Triage
from trajstore_replay.text.filters import LABEL_FIELDS, LIST_FIELDS, NUMBER_FIELDS, TEXT_FIELDS
from trajstore_schemas.codec import KnownEvent
from trajstore_schemas.integrity import Verification
from trajstore_schemas.report import Comparison, Report
from trajstore_schemas.trial_row import TrialRow

FIXTURES = Path(__file__).with_name("fixtures")


def python_api():
    for name in trajstore.__all__:
        yield f"python {name}"
        value = getattr(trajstore, name)
        members = {f"{name}.{key}": member for key, member in getattr(value, "__dict__", {}).items() if key[0] != "_"}
        for path, member in ({name: value} if inspect.isfunction(value) else members).items():
            yield f"python {path}"
            for place, parameter in enumerate(
                inspect.signature(member).parameters.values() if callable(member) else ()
            ):
                position = "" if parameter.kind is parameter.KEYWORD_ONLY else f" at {place}"
                default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
                yield f"python {path}({parameter.name}{default}){position}"


def command_line():
    for context in contexts():
        yield context.command_path
        for option in context.command.params:
            if isinstance(option, click.Option):
                yield from (f"{context.command_path} {flag}" for flag in option.opts + option.secondary_opts)


def read_model(db):
    """By what the docs call each object, since they do not show the classes."""
    with trajstore.read(shutil.copy(FIXTURES / "format-1.db", db)) as store:
        trial = store.get("live")
        step = next(step for step in trial.steps if step.calls)
        for name, value in {"store": store, "trial": trial, "step": step, "call": step.calls[0]}.items():
            yield from (f"read {name}.{key}" for key in dir(value))
        for name, method in {"store.trials": store.trials, "trial.files": trial.files}.items():
            yield from (f"read {name}({parameter})" for parameter in inspect.signature(method).parameters)
    yield from (f"table {name}.{column}" for name, table in TABLES.items() for column in table.types)
    yield from (f"filter {name}" for name in (*TEXT_FIELDS, *NUMBER_FIELDS, *LIST_FIELDS, *LABEL_FIELDS))
    yield from (f"hint {name}" for name in MEANINGS)


def json_fields():
    """The tests of `fork` and `replay` hold the fields that those two commands put together themselves."""
    published = [KnownEvent, Verification, TrialRow]
    printed = [Report, Comparison, Regraded, FoundHint, Triage, SuggestionCounts]
    _, shapes = msgspec.json.schema_components(published + printed)
    return (f"json {name}.{field}" for name, shape in shapes.items() for field in shape["properties"])


def promised():
    return set((FIXTURES / "promises.txt").read_text().splitlines())


def test_nothing_that_was_promised_is_gone(db):
    assert promised() - {*python_api(), *read_model(db), *command_line(), *json_fields()} == set()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_every_format_opens_whole(cli, db, tmp_path, version):
    shutil.copy(FIXTURES / f"format-{version}.db", db)
    verified = json.loads(cli("verify", db, "--seal", FIXTURES / f"format-{version}.seal", "--json").stdout)
    assert verified["integrity"]["anchored"]
    rows = json.loads(cli("ls", db, "--json").stdout)
    assert [(row["task"], row["basis"], row["verdict"], row["outcome"], row["cost_usd"]) for row in rows] == [
        ("live", "hashed", "stale", "fail", 0.25),
        ("logged", "inferred", "supported", "pass", None),
        ("torn", "inferred", "unknown", None, None),
    ]
    labels = json.loads(cli("label", "list", db, "--json").stdout)
    assert [(label["reviewer"], label["cause"], label["step"]) for label in labels] == [("first", "verification", 3)]
    assert cli("checkout", db, "live", "out", "--step", 1).returncode == 0
    assert (tmp_path / "out/pricing.py").read_bytes() == b"FEE = 10\n"
    assert "a long thought " * 50 in cli("show", db, "live", "--full").stdout

    with trajstore.open(db) as store, store.trial("new"):
        pass
    assert cli("verify", db, "--seal", FIXTURES / f"format-{version}.seal").returncode == 1
