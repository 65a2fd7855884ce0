"""What a call's output shows about which of its commands ran, and how they ended."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from trajstore_replay.log.roles import name_of, word_set
from trajstore_replay.shell.commands import Part, printed_by
from trajstore_replay.shell.effects import Run
from trajstore_replay.shell.expansion import is_unknown
from trajstore_replay.shell.flow import Course
from trajstore_replay.shell.simple import Command
from trajstore_replay.text.patterns import multiline

Signs = dict[int, Course]

_BY_NAME = r"^(?:\S*sh(?::| line|: line) ?(?:\d+: )?)?(?:\(eval\):)?(?:/\S*/)?NAME:(?!.*[Ww]arning).*"
_GIT = (
    r"^(?:fatal: |CONFLICT |No stash entries|nothing (?:added )?to commit|no changes added"
    r"|error: (?:pathspec|Your local|.*patch|No valid|unable|could not|cannot|failed|The following"
    r"|unknown|unrecognized|.* is not a valid)).*"
)
# These say so when they fail, in a line of this form.
_COMPLAINTS = {
    **{
        name: _BY_NAME.replace("NAME", name)
        for name in word_set(
            "cd pushd popd cp mv rm ln sed cat tee chmod mkdir touch ls install truncate head tail awk"
        )
    },
    "rsync": r"^rsync(?: error)?: .*",
    "perl": r"^Can't .*|.* at -e line \d.*",
    "patch": r"^patch: \*\*\*.*|^\d+ out of \d+ hunks? (?:FAILED|ignored).*|^can't find file to patch",
    "git": _GIT,
}
_NEVER_FAIL = word_set("echo printf : export set unset pwd sleep local")
_PRINT_NOTHING = word_set("test true false : export set unset sleep head tail")
# Git fails without a word in these.
_QUIET_GIT = word_set("diff grep config check-ignore rev-parse merge-base cat-file show-ref diff-index ls-files")
_CUT = ("runcated", "elided", "omitted", "left out", "too large")


def is_cut(output: str) -> bool:
    """Whether the harness says that it left a part out."""
    return any(word in output for word in _CUT)


def echoed_text(command: Command) -> str:
    """What an `echo` adds to the output, if its text shows that."""
    if command.argv[0] not in ("echo", "printf") or command.shown == "none":
        return ""
    text = (printed_by(command) or "").strip()
    return "" if is_unknown(text) else text


def echoes(parts: Sequence[Part], courses: Sequence[Course], output: str) -> tuple[Signs, Signs]:
    """The echoes that are seen to have run, and those that are seen not to have."""
    texts = {at: text for at, (command, _) in enumerate(parts) if (text := echoed_text(command))}
    if all(courses[at].ran is not None for at in texts):
        return {}, {}
    lines, counts = Counter(map(str.strip, output.split("\n"))), Counter(texts.values())
    shown = {at: Course(True) for at, text in texts.items() if lines[text] >= counts[text]}
    absent = {text for text in counts if not lines[text] and text not in output} if not is_cut(output) else ()
    whole = (at for at in texts if parts[at][0].shown == "all" and not parts[at][0].background)
    return shown, {at: Course(False) for at in whole if texts[at] in absent}


def only_printer(parts: Sequence[Part], printers: Collection[int], output: str) -> Signs:
    """A program has run if no other command can have printed the output."""
    others = [command for at, (command, _) in enumerate(parts) if at not in printers]
    if len(printers) != 1 or not all(command.argv[0] in _PRINT_NOTHING or echoed_text(command) for command in others):
        return {}
    echoed = {line.strip() for command in others for line in echoed_text(command).split("\n")}
    return dict.fromkeys(printers, Course(True)) if {*map(str.strip, output.split("\n"))} - {"", *echoed} else {}


def echoed_statuses(parts: Sequence[Part], output: str) -> dict[int, int]:
    """By command: the status that a following `echo "exit $?"` printed for the `&&` chain that it is in."""
    statuses: dict[int, int] = {}
    earlier: Counter[tuple[str, ...]] = Counter()
    for at, (command, _) in enumerate(parts):
        before, found, after = " ".join(command.argv[1:]).partition("$?") if command.argv[0] == "echo" else ("", "", "")
        if not found or "$" in before or command.joint != ";" or not at:
            continue
        pattern = rf"{re.escape(before) or '^'}(\d{{1,3}}){re.escape(after.partition('$')[0]) or '$'}"
        codes, turn = re.findall(pattern, output, re.M), earlier[command.argv]
        earlier[command.argv] += 1
        start = at - 1
        while start and parts[start][0].joint == "&&":
            start -= 1
        if turn < len(codes) and parts[start][0].joint != "||":
            code = int(codes[turn] if before else codes[-1])
            # A failure can be that of any command in the chain, but the last then did not succeed.
            statuses.update(dict.fromkeys(range(at - 1 if code else start, at), code))
    return statuses


def complaints(parts: Sequence[Part], output: str, *, failed: bool) -> tuple[Signs, Signs]:
    """The commands that are seen to have failed, and those that would have said so."""
    by_name: dict[str, list[int]] = {}
    for at, (command, _) in enumerate(parts):
        by_name.setdefault(name_of(command.argv[0]), []).append(at)
    loud: Signs = {}
    silent: Signs = {}
    for name, positions in by_name.items():
        if name in _NEVER_FAIL:
            silent.update(dict.fromkeys(positions, Course(None, True)))
        if name not in _COMPLAINTS:
            continue
        heard = [at for at in positions if parts[at][0].errors != "none"]
        hinted = name in ("git", "perl", "patch", "rsync") or f"{name}:" in output
        suspects: set[int] = set()
        for line in multiline(_COMPLAINTS[name]).findall(output)[:20] if hinted else ():
            named = [at for at in heard if any(len(word) > 2 and word in line for word in parts[at][0].argv[1:])]
            # `git status` and `git stash pop` say this too, and have not failed.
            nothing_to_commit = name == "git" and line.startswith(("nothing", "no changes"))
            commits = [at for at in heard if "commit" in parts[at][0].argv[:4]]
            suspects.update(culprits := commits if nothing_to_commit else named or heard)
            loud.update({culprits[0]: Course(True, False)} if len(culprits) == 1 else {})
        for at in heard:
            verbs = parts[at][0].argv[1:4] if name == "git" else ()
            # A hook can fail in any words.
            may_be_quiet = not _QUIET_GIT.isdisjoint(verbs) or (failed and ("commit" in verbs or "push" in verbs))
            if at not in suspects and not may_be_quiet:
                silent[at] = Course(None, True)
    return loud, silent


def without_complaints(parts: Sequence[Part], output: str) -> str:
    for name in {name_of(command.argv[0]) for command, _ in parts} & _COMPLAINTS.keys():
        output = multiline(_COMPLAINTS[name]).sub("", output) if f"{name}:" in output else output
    return output


def tracebacks(parts: Sequence[Part], output: str) -> Signs:
    """The scripts, among several programs, with which a traceback begins."""
    runs = [(at, effect) for at, (_, effects) in enumerate(parts) for effect in effects if isinstance(effect, Run)]
    files = re.findall(r'Traceback \(most recent call last\):\n +File "([^"\n]+)"', output) if runs[1:] else []
    signs = {}
    for name in map(name_of, files[:20]):
        owners = [at for at, run in runs if name_of(run.file or ("<string>" if run.source else "")) == name]
        signs.update({owners[0]: Course(True, False)} if len(owners) == 1 else {})
    return signs
