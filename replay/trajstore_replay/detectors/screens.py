"""What a call printed. A terminal's screen holds the commands too, and can answer all the keys of a step."""

import re
from itertools import islice
from typing import NamedTuple

from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import plain
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.actions import Shell

_PROMPT = deferred(r"(?m)^(?:\(\S+\) )?\S+@\S+:\S*[#$](?: |$)")


class Printed(NamedTuple):
    text: str
    # It was typed into a terminal, and the prompt had not come back.
    still_running: bool = False


def printed_by(trial: TrialState, call: CallState) -> Printed:
    typed = [action for action in call.call.actions if isinstance(action, Shell) and action.typed]
    output = plain(trial.text(call.result.output)) if call.result else ""
    if not typed:
        return Printed(output)
    results = (each.result for each in trial.steps[call.step - 1].calls)
    screen = output or plain("\n".join(trial.text(result.output) for result in results if result))
    keys, *more = trial.text(typed[0].command).strip().split("\n")
    first, *parts = _PROMPT.split(screen)
    for prompts_after, part in enumerate(reversed(parts)):
        if keys and (echo := re.match(r"\n?".join(map(re.escape, keys[:500])) + ".*", part)):
            # The further lines of a here-document are echoed too, each after the shell's second prompt.
            rest = part[echo.end() :]
            echoed = list(islice(re.finditer(r"\n>(?: .*)?(?=\n|$)", rest), len(more) * rest.startswith("\n>")))
            return Printed(rest[echoed[-1].end() if echoed else 0 :].lstrip("\n"), not prompts_after)
    return Printed("" if parts and not output else first.replace(keys, ""), not parts)
