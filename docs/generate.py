"""Writes the JSON Schemas and the command reference. A test fails when they have drifted."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from trajstore.cli.main import cli
from trajstore_schemas.published import json_schemas

ROOT = Path(__file__).resolve().parent.parent
_INTRODUCTION = """# Command reference

`make generate` writes this page. `trajstore COMMAND --help` adds details and examples, and `trajstore --version` prints
the version.

- `DB` is a store. Most commands default to the one that [hooks](hooks.md) keep for this project.
- `TRIAL` is an id, a unique prefix, or a task that has one trial.
- `TASK` is a [task file](evaluating.md#tasks), its folder, or a folder of tasks.
- `FILTER` is as for `ls`."""


def generated() -> dict[Path, str]:
    files = {
        ROOT / "schemas" / f"{name}.schema.json": json.dumps(schema, indent=2) + "\n"
        for name, schema in json_schemas().items()
    }
    files[ROOT / "docs/cli.md"] = reference()
    return files


def reference() -> str:
    """Each command's summary and options. An option that several commands have is described once."""
    root, *members = contexts()
    commands = [context for context in members if not isinstance(context.command, click.Group)]
    uses = Counter(option for context in commands for option in _options(context))
    descriptions = Counter(flags for (flags, _), count in uses.items() if count > 1)
    shared = sorted(option for option, count in uses.items() if count > 1 and descriptions[option[0]] == 1)
    no_json = [f"`{_name(context)}`" for context in commands if "--json" not in dict(_options(context))]
    blocks = [_INTRODUCTION, *_notes(root), "## Shared options", _listed(shared)]
    blocks += [f"Every command takes `--json`, except {', '.join(no_json)}.", "## Commands"]
    for context in commands:
        options = [option for option in _options(context) if option[0] != "--json"]
        usage = [piece for piece in context.command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
        blocks += [f"### `{' '.join([_name(context), *usage])}`"]
        blocks += [_summary(context)]
        blocks += [_listed([option for option in options if option not in shared])]
        if names := [f"`{_long_name(flags)}`" for flags, text in options if (flags, text) in shared]:
            blocks += [f"Shared: {', '.join(names)}."]
        blocks += _notes(context)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _name(context: click.Context) -> str:
    return context.command_path.removeprefix("trajstore ")


def _summary(context: click.Context) -> str:
    """The help's first paragraph, and what the others say about the exit status."""
    first, _, rest = inspect.cleandoc(context.command.help or "").partition("\n\n")
    return " ".join(" ".join([first, *re.findall(r"[^.]*\b[Ee]xits? with [^.]*\.", rest)]).split())


def _options(context: click.Context) -> list[tuple[str, str]]:
    records = [option.get_help_record(context) for option in context.command.params if isinstance(option, click.Option)]
    return [(flags, _without_range(text)) for flags, text in filter(None, records)]


def _long_name(flags: str) -> str:
    return str(max(re.findall(r"-[a-z-]+", flags), key=len))


def _without_range(text: str) -> str:
    return " ".join(re.sub(r"(; )?[0-9<=]*x[<>]=?[0-9]+(; )?", "", text).replace("[]", "").split())


def _listed(options: list[tuple[str, str]]) -> str:
    width = max((len(flags) for flags, _ in options if len(flags) <= 24), default=0)
    return _fenced("\n".join(f"{flags:<{width}}  {text}" for flags, text in options)) if options else ""


def _notes(context: click.Context) -> list[str]:
    """The parts of the epilog that no other page has."""
    parts = inspect.cleandoc(context.command.epilog or "").replace("\b\n", "").split("\n\n")
    notes = [part for part in parts if part.startswith(("Filters", "Exit status"))]
    return [_fenced(note) if "\n " in note else note for note in notes]


def _fenced(text: str) -> str:
    return f"```text\n{text}\n```"


def contexts(
    command: click.Command = cli, name: str = "trajstore", parent: click.Context | None = None
) -> Iterator[click.Context]:
    """Every command that users can see, with groups before their members."""
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield context
    if isinstance(command, click.Group):
        for inner_name in command.list_commands(context):
            inner = command.get_command(context, inner_name)
            if inner is not None and not inner.hidden:
                yield from contexts(inner, inner_name, context)


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
