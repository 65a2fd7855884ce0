"""Lets a command that reads a store be called without naming one."""

import os

import click

from trajstore.cli.common import warn

# These make a store or add trials to one, which should never happen in a place that the user did not name.
_NAMED_ONLY = ("demo", "experiment", "fork", "import", "merge", "run", "start", "suite")
_STORE_ENDINGS = (".db", ".sqlite", ".sqlite3")


def with_default_store(command: click.Command, args: list[str]) -> list[str]:
    """Puts this project's store first, if it exists and the first argument is nothing like a store."""
    if isinstance(command, click.Group):
        inner = command.commands.get(args[0]) if args else None
        return args if inner is None else [args[0], *_completed(inner, args[1:])]
    return args if command.name in _NAMED_ONLY else _completed(command, args)


def _completed(command: click.Command, args: list[str]) -> list[str]:
    first = next((parameter for parameter in command.params if isinstance(parameter, click.Argument)), None)
    if first is None or first.name not in ("db", "dbs") or {"--help", "-h"} & set(args):
        return args
    context = click.Context(command, resilient_parsing=True, **command.context_settings)
    given = command.make_parser(context).parse_args(list(args))[0].get(first.name)
    word = given[0] if isinstance(given, tuple) and given else given
    if isinstance(word, str) and (os.path.isfile(word) or os.sep in word or word.lower().endswith(_STORE_ENDINGS)):
        return args
    from trajstore.project.locating import default_store

    store = default_store()
    if not store.is_file():
        if first.required and not isinstance(word, str):
            raise click.MissingParameter(
                "This project has no store of its own; `trajstore hook install` sets one up.",
                param_hint="'DB'",
                param_type="argument",
            )
        return args
    warn(f"Using this project's store, {store}")
    return [str(store), *args]
