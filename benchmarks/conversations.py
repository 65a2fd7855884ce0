"""The work that every contender is given: real conversations, recorded again as hashed trials."""

from pathlib import Path

from msgspec.structs import replace

import trajstore
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.store.reading import Blobs, load_trial, read_stream
from trajstore_replay.log.describe import call_title
from trajstore_replay.log.fold import changes_of
from trajstore_schemas.base import Blob, Usage
from trajstore_schemas.codec import Event
from trajstore_schemas.events import Call, Snapshot, Started

CHECK = "pytest -q"
_EDIT_EVERY = 6
_CHECK_EVERY = 12


def record_hashed(imported: Path, db: Path, workspace: Path, checks: tuple[str, ...] = (CHECK,)) -> None:
    """Each conversation's words and output, in a workspace that is edited and checked as it goes. Nothing is run."""
    workspace.mkdir()
    with Database(imported) as source, Catalog(source) as catalog, trajstore.open(db, mask=False) as store:
        for row in catalog.rows():
            conversation = load_trial(source, row.trial)
            for number in range(5):
                (workspace / f"module{number}.py").write_text(f"def part{number}(value):\n    return value\n" * 40)
            goal = conversation.text(conversation.started.goal)
            with store.trial(row.task or row.trial, goal=goal, workspace=workspace, checks=checks) as trial:
                for step in conversation.steps:
                    usage = step.decision.usage or Usage()
                    text = conversation.text(step.decision.text)
                    trial.decision(text, tokens_in=usage.tokens_in, tokens_out=usage.tokens_out)
                    for call in step.calls:
                        with trial.tool("bash", {"command": call_title(conversation, call)}) as recorded:
                            if step.number % _EDIT_EVERY == 0:
                                with (workspace / "module0.py").open("a") as file:
                                    file.write(f"VERSION = '{row.trial}-{step.number}'\n")
                            recorded.result("ok", conversation.text(call.result.output if call.result else ""))
                    if step.number % _CHECK_EVERY == 0 or step is conversation.steps[-1]:
                        with trial.tool("bash", {"command": CHECK}) as check:
                            check.result("ok", "....\n4 passed in 0.10s\n", exit_code=0)
                trial.claim("All tests pass.")


def whole_events(db: Path) -> dict[str, list[Event]]:
    """Each trial's events as a producer hands them over, with no text in a blob."""
    with Database(db) as database:
        blobs = Blobs(database)
        return {
            stream: [_whole(each, blobs) for each in read_stream(database, stream)] for stream in database.streams()
        }


def _whole(event, blobs):
    texts = {name: blobs(text.blob).decode() for name in event.TEXTS if isinstance(text := getattr(event, name), Blob)}
    if isinstance(event, Call):
        texts["actions"] = tuple(_whole(action, blobs) for action in event.actions)
    elif isinstance(event, Snapshot):
        texts["changes"] = changes_of(event, blobs)
    elif isinstance(event, Started) and isinstance(listing := event.environment.dependencies, Blob):
        texts["environment"] = replace(event.environment, dependencies=blobs(listing.blob).decode())
    return replace(event, **texts)
