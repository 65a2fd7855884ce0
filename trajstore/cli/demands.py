"""The options that name checks, notes and hints."""

import click


def split_checks(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, ...], ...]:
    if not given:
        return ()
    from trajstore_replay.shell.declared import as_check

    try:
        checks = tuple(map(as_check, given))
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
