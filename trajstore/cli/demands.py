"""The options that name checks, notes and hints."""

import shlex

import click


def split_checks(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, ...], ...]:
    try:
        checks = tuple(tuple(shlex.split(check)) for check in given)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None
    if not all(checks):
        raise click.BadParameter("it is empty. Give a command, such as 'pytest -q'.")
    return checks


require_option = click.option(
    "--require",
    "required",
    multiple=True,
    metavar="CHECK",
    callback=split_checks,
    help="A check that must have passed.",
)
fail_on_option = click.option("--fail-on", multiple=True, metavar="NAME", help="Fail on this note or hint.")
