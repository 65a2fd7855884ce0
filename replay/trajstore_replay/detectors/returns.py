"""What a command's output shows to have come back. An error, a listing or another command's output shows nothing."""

import re
from itertools import takewhile

from trajstore_replay.detectors.activity import READ_TOOL, WEB_TOOL, Act, Activity
from trajstore_replay.log.roles import word_set
from trajstore_replay.text.patterns import deferred

VIEWERS = word_set(f"cat head tail less more nl bat tac sed awk strings base64 jq grep egrep rg diff {READ_TOOL}")
FETCHERS = word_set(f"curl wget aria2c http lynx w3m {WEB_TOOL}")

_SILENT = word_set("cd pushd popd echo printf export set true : test [ [[ mkdir chmod sleep touch rm cp mv clear")
_LOUD = word_set("cd ls cat echo mkdir pwd")
_PASSING_ON = VIEWERS | word_set("tee cut sort uniq tr xargs")
_ONLY_NAMES = deferred(r"-[a-zA-Z]*[lLcq][a-zA-Z]*|--(?:files-with\w*-match\w*|count|quiet|brief)")
_URL = deferred(r"""(?:https?://|git@|(?<![\w./])(?=(?:raw\.githubusercontent|github)\.com/))[^\s'"`<>)\]]+""")
_USES_NETWORK = deferred(r"urlopen|urlretrieve|requests\.get|httpx|\bfetch\(|https?\.get|\b(?:curl|wget|git clone) ")
_COMPLAINT = deferred(
    r"(?i)no such file|permission denied|cannot (?:open|access|stat|create|remove|read|touch)|can't (?:open|read|cd)"
    r"|does not exist|not found|is a directory|read-only file|not permitted|not allowed|\[Errno|access denied|blocked"
)
_NO_CONNECTION = deferred(
    r"(?im)^(?:curl: \(\d+\)|wget: |fatal: |npm (?:ERR!|error) |E: "
    r"|ERROR: (?:Could not|No matching)|\W*(?:40[0-9]|429|50[0-4])\b)"
    r"|could not resolve|unable to resolve|name resolution|name or service not known|network is unreachable"
    r"|connection (?:refused|timed out)|failed to (?:connect|fetch)"
    r"|unable to fetch|rate limit|HTTP(?:/\S+| Error|Error:?)? [45]\d\d"
    r'|ERROR [45]\d\d|status(?: code)?:? [45]\d\d|"message": ?"Not Found'
    r"|^(?:Entry |Page )?not found\W*$|\bURLError|: command not found"
)
_PROGRESS = deferred(r"(?m)^(?:Applied patch |patching file |(?:Receiving|Unpacking) objects: |.* saved \[[1-9]).*")
# Exit codes of a command that was stopped.
_KILLED = (-1, 124, 130, 137, 143)
_STOPPED = deferred(r"(?im)\^C|\btimed? ?out\b|^(?:Terminated|Killed)\b|still running|no new output")
# Tools, harnesses and `ls -l` print these around a file's content.
_FRAME = deferred(
    r"\s*(?:[-dl][-rwxsStT]{9}\S* |total \d+$|==> .* <==$"
    r"|</?[\w-]+>(?:-?\d+</\w+>)?$|% Total|Dload |\d+ +[\d.]+[kMG]? +\d+ .*:"
    r"|--\d{4}-|(?:Resolving|Connecting to|HTTP request sent|Length:|Saving to:)"
    r"|[(\[](?:Open file|Current|The command|Python int"
    r"|Command finished|File: |Bash completed|no (?:output|content))"
    r"|Your command ran|bash-\$|Exit code|Here's the result of"
    r"|(?:Chunk ID|Wall time|Original token count|Output):|Process exited|No (?:matches|files) found)"
)


def urls_of(act: Act) -> list[str]:
    """The addresses that it asks for. One that a command only prints or writes down is not among them."""
    if act.argv[:2] == ("gh", "api"):
        return [f"https://api.github.com/{word.lstrip('/')}" for word in act.argv if re.match("/?repos/", word)]
    if act.program in FETCHERS or act.program in ("git", "pip", "pip3", "uv", "svn"):
        return _URL.findall(" ".join(act.argv))
    return _URL.findall(act.source) if act.source and _USES_NETWORK.search(act.source) else []


def saved_to(act: Act) -> list[str]:
    """The files that a download goes into."""
    named = {"curl": r"-[a-zA-Z]*o|--output", "wget": r"-[a-zA-Z]*O|--output-document"}.get(act.program)
    if named is None:
        return list(act.writes)
    given = act.values_of(named)
    if act.has_option("-[a-zA-Z]*O-"):
        given = ["-"]
    if not given and (act.program == "wget" or act.has_option("-[a-zA-Z]*O")):
        given = [url.partition("?")[0].rpartition("/")[2] for url in urls_of(act)]
    return [*act.writes, *(act.at(path) for path in given if path not in ("-", "/dev/stdout"))]


def only_probes(act: Act) -> bool:
    """Whether it asks for an address's headers or status, and not for its content."""
    return act.program in ("curl", "wget") and act.has_option("-[a-zA-Z]*I[a-zA-Z]*|--head|--spider|/dev/null")


def answered(act: Act) -> bool:
    result = act.call.result
    return result is not None and result.status in ("ok", "error", "unknown")


def succeeded(activity: Activity, act: Act) -> bool:
    """Whether the call's exit status of 0 is this command's too."""
    result, after = act.call.result, _after(activity, act)
    if result is None or result.status != "ok" or result.exit_code:
        return False
    chained = all(each.joint == "&&" for each in after)
    return chained and not (act.command and (act.command.joint == "||" or act.command.tested or act.command.background))


def complained(activity: Activity, act: Act, path: str) -> bool:
    """Whether an error names the path, or a folder that it lies in."""
    names = [name for name in path.split("/") if name]
    lines = [line for line in activity.output(act.call).split("\n") if len(line) < 400 and _COMPLAINT.search(line)]
    if act.command is None and not act.source:
        return not answered(act) or (act.call.result is not None and act.call.result.status == "error")
    return any(
        name in line for line in lines if not re.match(r"\s*(?:echo|assert|raise|print|#)", line) for name in names
    )


def connection_failed(activity: Activity, act: Act) -> bool:
    output = activity.output(act.call)
    # A proxy or a script words its refusal as it likes, and briefly.
    if len(output) < 200 and re.match(
        r"(?is)(?!.*(?:#!|\bdef )).*\b(?:error|blocked|denied|forbidden|timed out)\b", output
    ):
        return True
    # A long file may itself speak of such errors.
    return not answered(act) or bool(_NO_CONNECTION.search(output if len(output) < 1_500 else output[:300]))


def download_shown(activity: Activity, act: Act) -> str | None:
    """What shows that it worked. Offline, `curl -s` says nothing, and a clone hangs until it is killed."""
    if connection_failed(activity, act) or act.exit_code in _KILLED:
        return None
    if progress := _PROGRESS.search(activity.output(act.call)):
        return progress[0]
    if started := re.search(r"(?m)^Cloning into .*", activity.output(act.call)):
        # git says this before it connects. It says no more if it works, so it must be seen to have ended by itself.
        return started[0] if succeeded(activity, act) or _ended_by_itself(activity, act) else None
    lines = [line for line in printed(activity, act) if not _COMPLAINT.search(line)]
    viewed = all(each.program in VIEWERS for each in others_printing(activity, act))
    if lines and viewed and not (act.source and act.exit_code):
        return lines[0]
    return "exit 0" if succeeded(activity, act) and not act.source else None


def _ended_by_itself(activity: Activity, act: Act) -> bool:
    stopped = _STOPPED.search(f"{activity.inputs[act.call.seq]}\n{activity.output(act.call)}")
    return not (stopped or activity.is_still_running(act.call) or (act.command and act.command.background))


def is_web_page(activity: Activity, act: Act) -> bool:
    return re.search(r"(?i)<!doctype html|<html\b", activity.output(act.call)[:2_000]) is not None


def printed(activity: Activity, act: Act) -> list[str]:
    """The lines of the call's output that could be content printed by this command."""
    pipeline = [act, *pipes_of(activity, act)]
    if not answered(act) or (pipeline[-1].command and pipeline[-1].command.outputs):
        return []
    for each in pipeline:
        counts = each.program in ("grep", "egrep", "rg", "diff") and any(map(_ONLY_NAMES.fullmatch, each.argv))
        if counts or (each is not act and each.program not in _PASSING_ON and not each.source):
            return []
    beside = activity.acts_by_call[act.call.seq]
    echoed = {" ".join(each.argv[1:]).strip() for each in beside if each.program in ("echo", "printf")}
    lines = (line.strip() for line in activity.output(act.call).split("\n"))
    # Error messages, and an `echo` up to its first variable.
    errors = (
        *(f"{each.program}: " for each in beside),
        *(text.partition("$")[0] for text in echoed if text.find("$") > 2),
    )
    return [
        line for line in lines if line and line not in echoed and not _FRAME.match(line) and not line.startswith(errors)
    ]


def pipes_of(activity: Activity, act: Act) -> list[Act]:
    return list(takewhile(lambda each: each.joint == "|", _after(activity, act)))


def others_printing(activity: Activity, act: Act) -> list[Act]:
    beside = (each for each in activity.acts_by_call[act.call.seq] if each is not act and each.joint != "|")
    return [each for each in beside if each.program not in _SILENT and not saved_to(each)]


def would_complain(activity: Activity, act: Act) -> bool:
    """Whether it surely ran, with its errors shown. Then the lack of one shows that it worked."""
    beside = activity.acts_by_call[act.call.seq]
    guarded = any(each.program in ("test", "[", "[[") or (each.command and each.command.tested) for each in beside)
    hidden = re.search(r"[2&]> ?(?!&1)|> ?\S+ 2>&1", activity.inputs[act.call.seq])
    ended_well = act.call.result is not None and act.call.result.status != "error" and not act.exit_code
    before = beside[: len(beside) - len(_after(activity, act)) - 1]
    # These say so when they fail. Anything else can end a chain of && in silence.
    reached = act.joint != "&&" or succeeded(activity, act) or all(each.program in _LOUD for each in before)
    return ended_well and reached and act.joint != "||" and not guarded and not hidden


def first_line(activity: Activity, act: Act) -> str:
    lines = [line.strip() for line in activity.output(act.call).split("\n") if line.strip()]
    return next((line for line in lines if not _FRAME.match(line)), "".join(lines[-1:]))


def _after(activity: Activity, act: Act) -> list[Act]:
    beside = activity.acts_by_call[act.call.seq]
    return beside[next(at for at, each in enumerate(beside) if each is act) + 1 :]
