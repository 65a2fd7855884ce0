"""The table of commands, and the one place where errors become messages and exit statuses."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from trajstore.base.errors import TrajstoreError
from trajstore.base.version import __version__

# section -> command -> (module, summary). The command is the module's `NAME_command`.
COMMANDS = {
    "Start": {
        "demo": ("suite", "Record the example scenarios into a store and verify it."),
        "import": ("importing", "Read other tools' logs into a store."),
        "verify": ("verify", "Check the store, and judge each claim against its evidence."),
    },
    "Look": {
        "ls": ("listing", "List trials, filtered and sorted."),
        "show": ("show", "Print a trial's summary and steps."),
        "search": ("listing", "Find text in all trials."),
        "diff": ("trial_files", "Show what changed between two steps."),
        "checkout": ("trial_files", "Write a trial's files, as of any step, into an empty folder."),
    },
    "Run again": {
        "replay": ("replay", "Run a log's calls again, and record its files at every step."),
        "bisect": ("bisect", "Find the step that broke or fixed a check."),
        "rerun": ("rerun", "Run a recorded check again, with or without the agent's change."),
    },
    "Review": {
        "triage": ("triage", "Group failures by kind, hint and recurring error."),
        "scan": ("scan", "Find signs that a pass was not earned, and other hints."),
        "tui": ("tui", "Review trials in the terminal, and label why they failed."),
        "label": ("label", "Add, list, export and import labels; measure agreement."),
    },
    "Record": {
        "hook": ("hook", "Record Claude Code or Codex, and gate their claims."),
        "start": ("record", "Start a trial from a shell."),
        "exec": ("record", "Run a command as one step of the current trial."),
        "claim": ("record", "Claim that the current trial's work is done."),
        "append": ("record", "Append events, as JSON Lines, to the current trial."),
        "end": ("record", "End the current trial."),
    },
    "Evaluate": {
        "task": ("task", "Write an example task, or test a task's grader."),
        "run": ("run", "Run an agent on tasks, repeatedly."),
        "experiment": ("experiment", "Run a baseline and its variants, and compare them."),
        "fork": ("fork", "Start new trials from a step of an old one."),
        "regrade": ("regrade", "Grade stored trials again, with a task's current grader."),
        "report": ("report", "Pass rates, pass@k, cost and causes, by run."),
        "compare": ("report", "Compare two runs, paired by task."),
        "plan": ("report", "Calculate pass@k and pass^k for a given success rate."),
        "suite": ("suite", "Test the runtime's guards with scripted scenarios."),
    },
    "Keep and share": {
        "attest": ("attest", "Write a commit's evidence as an in-toto statement."),
        "attested": ("attest", "Check a commit's attestation, and summarise it in Markdown."),
        "seal": ("custody", "Print every stream's length and head hash."),
        "backup": ("custody", "Copy a store safely, even during writes."),
        "salvage": ("custody", "Copy every intact trial of a damaged store."),
        "merge": ("sharing", "Add other stores' trials and labels to a store."),
        "redact": ("sharing", "Write a copy with secrets masked."),
        "export": ("export", "Write trials as HTML, Markdown, tables, ATIF or a store."),
        "sql": ("sql", "Run a read-only query."),
    },
}
_MODULES = {name: module for section in COMMANDS.values() for name, (module, _) in section.items()}
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(import_module(f"trajstore.cli.{_MODULES[cmd_name]}"), f"{cmd_name}_command")
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0], _MODULES, n=1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            from trajstore.cli.default_store import with_default_store

            rest = with_default_store(command, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                for name, (_, summary) in section.items():
                    formatter.write(f"  {name:<12}{summary}\n")

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            # Python flushes again as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_PIPE_CLOSED)
        except KeyboardInterrupt:
            _fail(ctx, "interrupted. What was stored before is intact.", _INTERRUPTED)
        except TrajstoreError as error:
            _fail(ctx, str(error), error.exit_status)
        except OSError as error:
            _fail(ctx, f"{error.filename}: {error.strerror}." if error.filename else f"{error}.", 2)


def _fail(ctx: click.Context, message: str, status: int) -> None:
    from trajstore_replay.text.display import printable

    click.echo(f"trajstore: {printable(message)}", err=True)
    ctx.exit(status)


_EPILOG = """\b
Examples:
  trajstore demo run.db
  trajstore import run.db logs/ && trajstore verify run.db
  trajstore ls run.db verdict:stale unlabelled
  trajstore tui run.db

\b
Exit status:
  0  success
  1  findings, or some input could not be read
  2  invalid arguments or an unusable file
  3  the store is damaged
"""


@click.group(cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="trajstore %(version)s")
def cli() -> None:
    """Record, replay, verify and review the runs of LLM agents.

    The first argument is the store. Omit it to read the store that hooks keep for this project.
    See `trajstore COMMAND --help` for details.
    """
