"""What was shown by running a trial again, in words. The command line and the UI share this."""

from trajstore_replay.text.display import counted, listing, one_line
from trajstore_schemas.afterwards import Bisected, Replayed

SHOWN_BY_RUNNING = "shown by running"

_FIDELITY = {
    "exact": "the final files are those that the log shows",
    "diverged": "the final files differ from what the log shows",
    "unconfirmed": "the log shows no final files to compare",
}


def replay_text(replayed: Replayed) -> str:
    """One line."""
    where = f" ({listing(replayed.differing)})" if replayed.differing else ""
    text = f"{replayed.fidelity}: {_FIDELITY[replayed.fidelity]}{where}"
    text += f"; {replayed.calls_matched} of {counted(replayed.calls, 'call')} matched"
    if replayed.first_divergence is not None:
        text += f"; first divergence at step {replayed.first_divergence} ({replayed.divergence})"
    if replayed.base_misfits:
        text += f"; the base does not fit the log's diff ({listing(replayed.base_misfits)})"
    return text


def bisection_text(bisected: Bisected, command: str) -> str:
    """One line. `command` is `trial.text(bisected.command)`."""
    step = f"step {bisected.step}" + (f" ({listing(bisected.paths)})" if bisected.paths else "")
    step = f"someone else's change at {step}" if bisected.outside else step
    finding = {
        "broke": f"passed until {step}, and never after",
        "fixed": f"has passed ever since {step}, and failed just before",
        "never_passed": "passed on no revision",
        "always_passed": "passed on every revision",
        "flaky": "gave different results on the same files",
    }[bisected.pattern]
    if bisected.restores:
        finding += f"; that step restored the version of step {bisected.restores}"
    caveat = "" if bisected.exact else "; the files may not be exactly the agent's"
    if "failed" not in (results := {result for _, result in bisected.results}) and "none" in results:
        caveat += "; where it did not pass, it could not start, ran no test or timed out"
    return f"{bisected.pattern}: `{one_line(command)}` {finding}{caveat}"
