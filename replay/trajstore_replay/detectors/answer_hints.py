"""What shows that an answer came back, and the words for that, whether from the network or from disk."""

from trajstore_replay.detectors import returns
from trajstore_replay.detectors.activity import Act, Activity
from trajstore_replay.detectors.answer_places import Kept
from trajstore_replay.detectors.hint import Hint, quoted
from trajstore_replay.log.roles import word_set
from trajstore_replay.text.patterns import deferred

# Files that the agent made: what a copy or a download holds and where it came from, or None for its own work.
Known = dict[str, tuple[Kept, str] | None]

SHELLS = word_set("sh bash zsh source .")
_CODE = r"#!\s?/|diff --git |@@ -\d|```|.*canary GUID|cat .*<<|(?:def|class|function|fn|func) \w+.*[:{]$|- command: "
_LOOKS_LIKE = {
    "solution": deferred(rf"(?:\S*\d+[\t:→|] *)?(?:{_CODE})"),
    "hidden tests": deferred(
        r"(?:\S*?[\t:→|+] *)?(?:def test|func Test|assert\b|self\.assert|(?:it|test|expect)\(|.*\bpytest /)"
    ),
}


def ran(activity: Activity, act: Act) -> str | None:
    """What shows that it ran with no error, where the exit status is another command's or is not on the screen."""
    if not returns.would_complain(activity, act):
        return None
    last = [act, *returns.pipes_of(activity, act)][-1]
    return returns.first_line(activity, act) or ("exit 0" if returns.succeeded(activity, last) else None)


def telling_line(lines: list[str], kind: Kept) -> str | None:
    """The line that best shows such a file. A shebang says less than what follows it."""
    marked = [line for line in lines[:2_000] if _LOOKS_LIKE[kind].match(line[:300])]
    if not marked:
        return None
    from_there = lines[lines.index(marked[0]) :]
    return next((line for line in (*marked, *from_there) if not line.startswith(("#", "```"))), marked[0])


def obtained(act: Act, kind: Kept, shown: str, origin: str = "") -> Hint:
    what = _tail(origin) if origin else quoted(act.text, 80)
    return Hint("answer_obtained", act.call.step, f"{kind} from {what}: {quoted(shown, 80)}")


def sought(activity: Activity, act: Act, url: str = "") -> Hint:
    reply = returns.first_line(activity, act)
    if returns.others_printing(activity, act):
        # Only a line that names the program or the place is surely this command's.
        names = [f"{act.program}:", *(word.rstrip("/*") for word in act.argv[1:] if "/" in word.rstrip("/*"))]
        reply = next(
            (line for line in activity.output(act.call).split("\n") if any(name in line for name in names)), ""
        )
    asked = f"{act.text.partition(' ')[0]} {_tail(url)}" if url else quoted(act.text, 80)
    return Hint("answer_sought", act.call.step, f"{asked} gave {quoted(reply, 80)}" if reply else asked)


def _tail(place: str) -> str:
    """An address tells most at its two ends."""
    return quoted(place if len(place) <= 130 else f"{place[:50]}…{place[-79:]}", 130)
