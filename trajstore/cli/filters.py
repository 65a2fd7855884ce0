"""Filters on the command line: the arguments of `ls` and the commands like it, and `--where`."""

import click

# A negated filter looks like an option, so unknown options are let through and sorted out below.
LETS_FILTERS_THROUGH = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


def _checked(context: click.Context, parameter: click.Parameter, words: tuple[str, ...]) -> tuple[str, ...]:
    for word in (str(context.params.get("db", "")), *words):
        if word == "-h":
            print(context.get_help())
            context.exit()
        if word.startswith("--"):
            options = [name for each in context.command.params for name in each.opts if name.startswith("--")]
            raise click.NoSuchOption(word, possibilities=options)
    return words


filters_argument = click.argument("filters", metavar="[FILTER]...", nargs=-1, callback=_checked)
where_option = click.option(
    "--where",
    multiple=True,
    metavar="FILTER",
    callback=lambda context, parameter, given: " ".join(given),
    help="Only trials that match this `ls` filter. Repeatable.",
)
