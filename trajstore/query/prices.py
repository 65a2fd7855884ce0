"""Estimates what a trial's tokens cost at list prices, from the offline table of the genai-prices extra."""

import importlib.util
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from trajstore_replay.log.state import TrialState
from trajstore_replay.metrics.totals import trial_usage
from trajstore_schemas.base import Usage
from trajstore_schemas.trial_row import TrialRow

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

# Long prompts can cost more by the token. Every provider's steps lie at a multiple of this.
_SIZE_STEP = 8000
_DAY = 86400
_YEAR_3000 = 32_503_680_000
_MILLION = 1_000_000
# Requests of one model: their tokens (fresh, read from the cache, written to it, output), and one prompt's size.
_Spending = tuple[str | None, tuple[int, ...], int]


@cache
def price_table_version() -> str:
    """Empty without the extra. It does not load the table, which takes a third of a second."""
    spec = importlib.util.find_spec("genai_prices")
    return str(os.stat(spec.origin).st_mtime_ns) if spec and spec.origin else ""


def estimate_cost(trial: TrialState, row: TrialRow) -> float | None:
    """None where the log has the whole cost itself, where tokens are not known, and where any model has no price."""
    if (row.cost_usd and not row.cost_partial) or row.tokens_in is None or row.tokens_out is None:
        return None
    total = trial_usage(trial)
    if not price_table_version() or not (total.tokens_in or total.tokens_out):
        return None
    # A log can state a time that no calendar holds. It is then priced as of today.
    day = int(time // _DAY) if (time := trial.started.time) and 0 < time < _YEAR_3000 else None
    cost = 0.0
    for model, tokens, size in _spending(trial, total, row.model):
        if not model or (price := _price(model, day)) is None:
            return None
        cost += _cost(price, tokens, size)
    # A resumed session's repeated replies count in the trial that first held them.
    own_share = (row.tokens_in + row.tokens_out) / ((total.tokens_in or 0) + (total.tokens_out or 0))
    return round(cost * own_share, 10)


def estimate_request(model: str, usage: Usage) -> float | None:
    """Of one request made today."""
    price = _price(model, None) if price_table_version() and usage.tokens_in else None
    return _cost(price, _kinds(usage), usage.tokens_in or 0) if price else None


def _cost(price: "_Price", tokens: tuple[int, ...], size: int) -> float:
    rates = _rates(price, -(-max(size, 1) // _SIZE_STEP) * _SIZE_STEP)
    return sum(rate * count for rate, count in zip(rates, tokens, strict=True))


def _spending(trial: TrialState, total: Usage, model: str | None) -> Iterator[_Spending]:
    """Each reply at its own model, and then what only the log's totals show."""
    rest = _kinds(total)
    for step in trial.steps:
        if (usage := step.decision.usage) and any(tokens := _kinds(usage)):
            rest = tuple(whole - part for whole, part in zip(rest, tokens, strict=True))
            yield step.decision.model or model, tokens, usage.tokens_in or 0
    if any(rest):
        yield model, rest, (total.tokens_in or 0) // max(len(trial.steps), 1)


def _kinds(usage: Usage) -> tuple[int, ...]:
    read, written = usage.tokens_cached or 0, usage.tokens_cache_written or 0
    return max((usage.tokens_in or 0) - read - written, 0), read, written, usage.tokens_out or 0


@dataclass(frozen=True)
class _Price:
    """Equal prices share their rates, whichever day they were looked up for."""

    spelt_out: str
    price: "ModelPrice" = field(compare=False)


@cache
def _price(model: str, day: int | None) -> _Price | None:
    """Logs put providers and routers before a model's name, as in `openrouter/anthropic/claude-sonnet-4`."""
    import genai_prices

    when = None if day is None else datetime.fromtimestamp(day * _DAY + _DAY // 2, UTC)
    *route, name = model.split("/")
    bare = re.sub(r"\A(?:[a-z]+\.)?(?:anthropic|openai)\.|-v\d:\d\Z", "", name)
    for reference, provider in ((name, None), (bare, None), ("/".join([*route[-1:], name]), "openrouter")):
        try:
            usage = genai_prices.Usage(input_tokens=1)
            found = genai_prices.calc_price(usage, reference, provider_id=provider, genai_request_timestamp=when)
        except LookupError:
            continue
        return _Price(repr(vars(found.model_price)), found.model_price)
    return None


@cache
def _rates(price: _Price, size: int) -> tuple[float, ...]:
    """By the token, in the order of `_kinds`. Pricing each reply through the library would slow `ls`."""
    import genai_prices

    def cost(**tokens: int) -> float:
        return float(price.price.calc_price(genai_prices.Usage(input_tokens=size, **tokens))["total_price"])

    prompts = cost(), cost(cache_read_tokens=size), cost(cache_write_tokens=size)
    return *(prompt / size for prompt in prompts), (cost(output_tokens=_MILLION) - prompts[0]) / _MILLION
