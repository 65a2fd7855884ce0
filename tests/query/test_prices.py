from datetime import UTC, datetime

import pytest

from tests.importing.logs import Transcript, imported, rows, save
from trajstore.store.database import Database
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Started

genai_prices = pytest.importorskip("genai_prices")

MODEL = "claude-sonnet-4-5"


def usage(fresh):
    return {
        "input_tokens": fresh,
        "cache_read_input_tokens": 9000,
        "cache_creation_input_tokens": 700,
        "output_tokens": 50,
    }


def list_price(fresh, model=MODEL):
    tokens = genai_prices.Usage(
        input_tokens=fresh + 9700, cache_read_tokens=9000, cache_write_tokens=700, output_tokens=50
    )
    when = datetime(2026, 1, 1, 12, tzinfo=UTC)
    return float(genai_prices.calc_price(tokens, model, genai_request_timestamp=when).total_price)


@pytest.fixture
def row(db, tmp_path):
    def of(lines):
        imported(db, save(tmp_path / "a.jsonl", lines))
        return rows(db)[0]

    return of


@pytest.mark.parametrize(
    "name", [MODEL, f"openrouter/anthropic/{MODEL}", f"bedrock/us.anthropic.{MODEL}-20250929-v1:0"]
)
def test_each_reply_is_priced_at_its_own_model_and_size(row, name):
    sizes = (5, 150_000, 190_300, 190_301)
    lines = Transcript().say("Hm.", model=name, usage=usage(5)).say("Hm.", model="claude-haiku-4-5", usage=usage(5))
    for size in sizes[1:]:
        lines.say("Hm.", model=name, usage=usage(size))
    expected = sum(map(list_price, sizes)) + list_price(5, "claude-haiku-4-5")
    assert (row(lines).cost_estimate_usd, row(lines).cost_usd) == (pytest.approx(expected), None)


def test_one_unknown_model_leaves_no_estimate(row):
    assert row(Transcript().say("A.", model=MODEL).say("B.", model="my-own-model")).cost_estimate_usd is None


def test_a_recorded_cost_stands_alone(row):
    found = row([*Transcript().say("A.", model=MODEL), {"type": "cost-state", "totalCostUSD": 3}])
    assert (found.cost_usd, found.cost_estimate_usd) == (3, None)


@pytest.mark.parametrize("time", [1.7e15, -1e12])
def test_a_time_that_no_calendar_holds_is_priced_as_of_today(db, time):
    with Database(db, create=True) as database:
        for trial, when in (("odd", time), ("today", None)):
            database.append(trial, [Started(model=MODEL, time=when), Decision(usage=Usage(1000, 10))])
    odd, today = rows(db)
    assert odd.cost_estimate_usd == today.cost_estimate_usd > 0
