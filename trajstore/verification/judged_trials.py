"""Opens the trials of a verification again, for the questions that come after it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trajstore.base.errors import DamagedStoreError
from trajstore.query.stored_trial import StoredTrial
from trajstore.store.database import Database
from trajstore.verification.seal import Copies, heads_of
from trajstore_schemas.integrity import Verification


@contextmanager
def judged_trials(dbs: Sequence[Path], result: Verification) -> Iterator[Iterator[StoredTrial]]:
    """The longest copy of each undamaged trial."""
    wanted = {each.trial for each in result.trials} - {problem.stream for problem in result.integrity.problems}
    copies, opened = Copies(), {}
    with ExitStack() as stack:
        for path in map(str, dbs):
            with suppress(DamagedStoreError):
                opened[path] = database = stack.enter_context(Database(path))
                copies.add(path, heads_of(database, filter(wanted.__contains__, database.streams())))
        yield (StoredTrial(opened[store], trial_id) for trial_id, (store, _) in copies.longest.items())
