"""`trajstore label suggest`."""

import os
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from trajstore.base.errors import TrajstoreError
from trajstore.cli.common import emit_json, json_option, progress, quoted, say, store_argument, warn
from trajstore.cli.filters import LETS_FILTERS_THROUGH, filters_argument
from trajstore.cli.label_options import examples, taxonomy_option, writable
from trajstore.cli.model_settings import model_setting
from trajstore_replay.text.display import counted, money, one_line
from trajstore_replay.text.filters import as_query
from trajstore_schemas.base import Usage

if TYPE_CHECKING:
    from trajstore.review.suggesting.asking import Asker
    from trajstore.review.suggesting.first_pass import SuggestionCounts

_PRICE = click.FloatRange(min=0)


@click.command(
    "suggest",
    context_settings=LETS_FILTERS_THROUGH,
    epilog=examples(
        "suggest run.db --endpoint URL --model NAME --dry-run",
        "suggest run.db unlabelled --endpoint URL --model NAME",
    ),
)
@store_argument
@filters_argument
@click.option("--endpoint", required=True, metavar="URL", help="The base URL of an OpenAI-compatible API.")
@click.option("--model", required=True, metavar="NAME", help="The model to ask.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the key.  [default: OPENAI_API_KEY]")
@click.option(
    "--context", type=int, default=32_000, show_default=True, metavar="TOKENS", help="Shorten trials to fit this."
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A request field, such as temperature=0.")
@click.option("--price-in", type=_PRICE, metavar="USD", help="The price of a million input tokens.")
@click.option("--price-out", type=_PRICE, metavar="USD", help="The price of a million output tokens.")
@click.option("--max-cost", type=_PRICE, metavar="USD", help="Stop once this much is spent.")
@click.option("--jobs", "-j", type=click.IntRange(1, 64), default=1, metavar="N", help="Send N requests at a time.")
@taxonomy_option
@click.option("--again", is_flag=True, help="Also ask about trials that this model has already answered.")
@click.option("--dry-run", is_flag=True, help="Send nothing. Estimate the input; with --json, print the prompts.")
@json_option
def suggest_command(
    db: Path, filters: tuple[str, ...], endpoint: str, model: str, as_json: bool, **options: Any
) -> None:
    """Ask a model to suggest a cause and a decisive step for each failed trial.

    FILTER is as for `ls`; the default is every trial that did not pass. The trials are sent to the endpoint with
    secrets masked. Suggestions never count as a person's labels. Run it again to resume.
    """
    from trajstore.query.prices import estimate_request
    from trajstore.recording.secret_values import secret_patterns
    from trajstore.recording.starting import project_masker
    from trajstore.review.review_log import ReviewLog
    from trajstore.review.suggesting.asking import Asker
    from trajstore.review.suggesting.first_pass import SuggestionCounts, first_pass
    from trajstore.review.taxonomies import store_taxonomies

    key, prices = _key(options["api_key_env"]), (options["price_in"], options["price_out"])
    settings = dict(map(model_setting, options["settings"]))
    _check(endpoint, model, prices)
    masker = project_masker(
        os.curdir, patterns=secret_patterns(os.environ, settings, keys=[key, urlsplit(endpoint).password or ""])
    )
    assert masker is not None
    with writable(db) as catalog:
        taxonomy = store_taxonomies(ReviewLog(catalog.database), options["taxonomy"])[0]
        asker = Asker(catalog.database, model, taxonomy, masker, options["context"])
        chosen = catalog.ids(as_query(filters) if filters else "-outcome:pass -source:replay")
        trials = [trial for trial in chosen if options["again"] or not asker.has_answered(trial)]
        if options["dry_run"]:
            _dry_run(asker, trials, options["price_in"], as_json)
            return
        if find_spec("openai") is None:
            raise TrajstoreError("label suggest needs the openai client. In a clone, run: pip install '.[openai]'")
        from trajstore.endpoint.client import ChatClient

        ask = partial(asker.ask, ChatClient(endpoint, model, key, settings, *prices))
        tally = SuggestionCounts(skipped=len(chosen) - len(trials), remaining=len(trials))
        spent: list[Usage] = []
        with progress("Asking") as update:
            for asked in first_pass(ask, trials, tally, options["jobs"], options["max_cost"]):
                update(len(trials) - tally.remaining, len(trials))
                spent += asked.spent
                if asked.problem:
                    warn(
                        f"{asked.trial[:8]}: {'dropped: ' * (asked.result == 'dropped')}{one_line(asked.problem, 400)}"
                    )
    if spent and tally.cost_usd is None:
        estimates = [estimate_request(model, usage) for usage in spent]
        tally.cost_estimate_usd = None if None in estimates else sum(filter(None, estimates))
    if as_json:
        emit_json(tally)
    else:
        _print_tally(db, tally)
    if tally.stopped:
        warn(f"Stopped with {counted(tally.remaining, 'trial')} left: {tally.stopped}. Run it again to resume.")
    sys.exit(1 if tally.failed or tally.remaining else 0)


def _key(variable: str | None) -> str:
    if variable and not os.environ.get(variable):
        raise TrajstoreError("--api-key-env must name a variable that is set. Give its name, not the key.")
    key = os.environ.get(variable or "OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise TrajstoreError(f"the key in {variable or 'OPENAI_API_KEY'} holds characters that cannot be sent.")
    return key


def _check(endpoint: str, model: str, prices: tuple[float | None, float | None]) -> None:
    try:
        address = urlsplit(endpoint)
        usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not (usable and endpoint.isprintable()):
        raise TrajstoreError("--endpoint must be an http or https URL, such as http://localhost:8000/v1.")
    if not model.strip():
        raise TrajstoreError("--model is empty. Give the model's name on that endpoint.")
    if prices.count(None) == 1:
        raise TrajstoreError("give both --price-in and --price-out, or neither.")


def _dry_run(asker: "Asker", trials: list[str], price_in: float | None, as_json: bool) -> None:
    from trajstore.review.suggesting.asking import BYTES_PER_TOKEN

    prompts = ((trial, asker.messages(trial)) for trial in trials)
    if as_json:
        emit_json([{"trial": trial, "messages": messages} for trial, messages in prompts])
        return
    tokens = sum(len(each["content"].encode()) for _, messages in prompts for each in messages) // BYTES_PER_TOKEN
    cost = "" if price_in is None else f" ({money(tokens * price_in / 1e6)})"
    say(f"Would ask about {counted(len(trials), 'trial')}, with about {tokens:,} input tokens{cost}. Nothing was sent.")


def _print_tally(db: Path, tally: "SuggestionCounts") -> None:
    dropped = f" ({tally.dropped:,} of them dropped)" * bool(tally.dropped)
    skipped = f", {tally.skipped:,} already answered" * bool(tally.skipped)
    say(f"{tally.suggested:,} suggested, {tally.abstained:,} abstained, {tally.failed:,} failed{dropped}{skipped}.")
    if tally.shortened:
        say(f"{counted(tally.shortened, 'trial')} had to be shortened. A larger --context shows the model more.")
    if tally.cost_usd is not None or tally.cost_partial:
        tokens = "" if tally.tokens_in is None else f" {tally.tokens_in:,} tokens in, {tally.tokens_out or 0:,} out."
        if tally.cost_estimate_usd is not None:
            say(f"Cost: about {money(tally.cost_estimate_usd)}, estimated from list prices.{tokens}")
        elif tally.cost_usd is None:
            say(f"Cost: unknown. The endpoint reports none; give --price-in and --price-out.{tokens}")
        else:
            say(f"Cost: {'at least ' * tally.cost_partial}{money(tally.cost_usd)}.{tokens}")
    if tally.suggested:
        say(f"Next: {quoted('trajstore', 'tui', db)}, where y accepts a suggestion.", dim=True)
