"""The pieces of a verification, each of which a worker can do by itself."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.store.database import Database
from trajstore.store.structure import check_structure, file_problem
from trajstore.verification.seal import heads_of
from trajstore.verification.stream_checks import Checked, StreamChecker, stream_groups
from trajstore_schemas.custody import Head
from trajstore_schemas.integrity import Problem


class NamedStore(Struct, frozen=True):
    """A store, by the name that the user gave and by a path that holds in any working folder."""

    name: str
    path: str
    remote: bool


class Survey(Struct):
    place: NamedStore
    problems: list[Problem] = []
    groups: list[list[str]] = []
    heads: dict[str, Head] = {}


def survey(trial: str | None, with_heads: bool, place: NamedStore) -> Survey:
    """Lists a store's streams, or one trial's. The file as a whole is checked only in the first case."""
    found = Survey(place)
    with _reading(place, found.problems) as database:
        if database is not None:
            found.problems += check_structure(database) if trial is None else []
            streams = database.streams(trial or "")
            found.groups = list(stream_groups(streams))
            found.heads = heads_of(database, streams) if with_heads else {}
    return found


def check_groups(strict: bool, place: NamedStore, groups: Sequence[list[str]]) -> Iterator[Checked]:
    problems: list[Problem] = []
    with _reading(place, problems) as database:
        if database is not None:
            checker = StreamChecker(database, strict=strict)
            for group in groups:
                checked = checker.check(group)
                problems += checked.problems
                yield replace(checked, problems=[]) if checked.problems else checked
    yield Checked(problems=problems)


def check_batch(strict: bool, batch: tuple[NamedStore, Sequence[list[str]]]) -> tuple[NamedStore, list[Checked]]:
    return batch[0], list(check_groups(strict, *batch))


@contextmanager
def _reading(place: NamedStore, problems: list[Problem]) -> Iterator[Database | None]:
    """Damage that ends the reading joins the problems. None: the store is too damaged to open."""
    try:
        database = Database(place.path, traceless=place.remote)
    except DamagedStoreError as error:
        problems.append(replace(file_problem(place.path, error), store=place.name))
        yield None
    except TrajstoreError as error:
        raise TrajstoreError(place.name + str(error).removeprefix(place.path)) from None
    else:
        database.name = place.name
        with database:
            try:
                yield database
            except DamagedStoreError as error:
                problems.append(file_problem(place.name, error))
