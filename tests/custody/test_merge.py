import json
import shutil
from itertools import permutations

import pytest

from tests.building import tamper
from tests.custody.stores import add, add_future_event, contents, label, talk
from trajstore.base.errors import DamagedStoreError
from trajstore.custody.copying import ForkError
from trajstore.custody.merge import merge
from trajstore.query.catalog import Catalog
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores
from trajstore_schemas.events import Decision


@pytest.fixture
def copies(tmp_path):
    """Three copies of one store that have each grown in their own way, and the trial that was still running."""
    paths = [tmp_path / f"{name}.db" for name in "abc"]
    done, running = talk(paths[0], "done", passed=False), talk(paths[0], "running", end=False)
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    label(paths[0], done, reviewer="ann")
    label(paths[1], done, reviewer="bo")
    add(paths[1], running, Decision("Go on."))
    add_future_event(paths[2], f"{talk(paths[2], 'own')}/future-1", "from a later release")
    return paths, running


def test_the_union_is_the_same_in_any_order_and_merging_again_adds_nothing(copies, tmp_path):
    paths, _ = copies
    union = [sorted({row for path in paths for row in contents(path)[part]}) for part in (0, 1)]
    orders = set()
    for number, order in enumerate(permutations(paths)):
        out = tmp_path / f"all-{number}.db"
        assert merge(out, order).added == 3
        assert list(contents(out)) == union
        assert merge(out, order).events == 0
        with Database(out) as database, Catalog(database) as catalog:
            orders.add(tuple(catalog.ids()))
            assert {each.reviewer for each in catalog.labels()} == {"ann", "bo"}
    assert len(orders) == 1


def test_merging_into_a_copy_extends_its_running_trial(copies, cli):
    (a, b, _), _ = copies
    result = json.loads(cli("merge", a, b, "--json").stdout)
    assert result == {"added": 0, "extended": 1, "unchanged": 1, "reviews": 1, "events": 2}
    assert verify_stores([a]).integrity.ok
    assert merge(a, [a]).events == 0


def test_a_fork_changes_nothing(copies, tmp_path):
    (a, b, c), running = copies
    add(c, running, Decision("Go elsewhere."), Decision("And further."))
    before = contents(a)
    for order in ([b, c], [c, b]):
        with pytest.raises(ForkError, match=running):
            merge(a, order)
    with pytest.raises(ForkError):
        merge(tmp_path / "new.db", [b, c])
    assert contents(a) == before
    assert not list(tmp_path.glob("new.db*")) and not list(tmp_path.glob(".trajstore-*"))


def test_a_damaged_source_changes_nothing(copies):
    (a, b, c), _ = copies
    tamper(c, "UPDATE blobs SET data = x'00' WHERE rowid = 3")
    before = contents(a)
    with pytest.raises(DamagedStoreError, match=r"c\.db"):
        merge(a, [b, c])
    assert contents(a) == before
