"""What a script's text shows: what it imports, what it writes, and whether it compares anything."""

import ast
import re
import shlex
import warnings
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from trajstore_replay.log.roles import word_set
from trajstore_replay.shell.effects import PartialChange, replacement
from trajstore_replay.text.patterns import deferred

_MAX_SOURCE = 100_000
_MAX_IMPORTS = 50
_MAX_MENTIONS = 30


class Script(Struct, frozen=True):
    # Python modules by dotted name, and the paths or packages that other languages load.
    imports: frozenset[str]
    # Those of them that it makes no use of.
    unused: frozenset[str]
    # The files that it writes. `writes_elsewhere`: also some whose names it works out as it runs.
    writes: tuple[str, ...]
    writes_elsewhere: bool
    writes_argument: bool
    removes: tuple[str, ...]
    # The commands that it starts, as far as its text spells them out. `starts_unseen`: also some that it does not.
    commands: tuple[str, ...]
    starts_unseen: bool
    # It moves, removes or writes files in a way that the fields above do not follow.
    handles_unnamed: bool
    # It can end in failure without a word.
    fails_silently: bool
    # It reads files and writes them back.
    rewrites: bool
    appends: bool
    # It starts other programs, loads code by its path, or calls a service.
    executes: bool
    compares: bool
    # It only imports, checks syntax or looks at source.
    idle: bool
    # It defines functions or classes, and calls none of them.
    only_defines: bool
    # It loads nothing but the modules that it takes to edit files.
    only_handles_files: bool


_IMPORT = deferred(r"import[ (][^\n;]*")
# After a name: it is part of a longer one or of a path, or is only asked for its version.
_MERE_MENTION = deferred(r"[\w/]|\.(?:__version__|__file__|get_version|py\b)")
_FROM = deferred(r"from\s+([\w.]+)\s+$")
_REQUIRE = deferred(r"""(?:require(?:_relative|_once)?|from|import|source|include|load)[ (]+['"]([^'"\n]+)['"]""")
_TARGET = r"""((?:[^,()\n]|\([^()\n]{0,200}\)){1,200})"""
_WRITE = deferred(
    rf"""open\({_TARGET},\s*(?:(?:\w+=[^,()\n]+,\s*)*mode\s*=\s*)?['"](?:[wax]|r\+|rb\+)"""
    rf"|(?:writeFile|appendFile)(?:Sync)?\({_TARGET},|File\.write\({_TARGET},|file_put_contents\({_TARGET},"
    rf"|shutil\.(?:copy\w*|move)\([^,\n]{{1,200}},{_TARGET}\)|os\.(?:rename|replace)\([^,\n]{{1,200}},{_TARGET}\)"
    rf"|fileinput\.\w+\({_TARGET},[^\n]*inplace|torch\.save\([^,\n]{{1,200}},{_TARGET}\)"
    rf"|\.(?:to_csv|to_json|to_parquet|imwrite|save\w*)\((f?['\"][^'\"\n]{{1,200}}['\"])"
)
_WRITE_HINTS = ("open(", "File", "file_put", "shutil.", "os.re", "fileinput", ".to_", ".save", ".imwrite")
_PATH_WRITE = deferred(
    r"""(\b\w{1,80}|Path\([^()\n]{1,200}\)|\([^()\n]{1,200}\))\.(?:write_(?:text|bytes)\(|open\(['"][wa])"""
)
_REMOVAL = deferred(r"""(?:os\.remove|\.unlink(?:Sync)?)\(['"]([^'"\n]+)['"]\)""")
_START = deferred(
    r"(?:\bsystem|popen|subprocess\.\w+|\bPopen|check_call|check_output|(?:exec|execFile|spawn)Sync)\(\s*"
    r"""(?:(['"])((?:(?!\1)[^\n\\])*)\1(?= *[,)])|\[((?:\s*(?:'[^'\n]*'|"[^"\n]*"|sys\.executable),?)+)\s*\])?"""
)
_HANDLES_FILES = deferred(
    r"\b(?:os\.(?:remove|unlink|rename|replace|chmod|truncate|symlink|link|write)|shutil\.(?:rmtree|copytree|move)"
    r"|\w*\.(?:unlink|rename|chmod|touch|symlink_to|extractall)|(?:rm|unlink|rename|copyFile|cp|truncate|chmod)Sync"
    r"|createWriteStream|(?:Bun|Deno)\.write\w*|File(?:Utils)?\.(?:open|delete|rename|rm\w*|cp|mv)|unlink)\((?!\w*te?mp(?!lat))"
    r"""|\bopen\b[^\n;]{0,80}['"]\+?>|open\([^,()\n]+, *(?:mode *= *)?[a-z_]+\)"""
)
_HANDLING_HINTS = (
    "os.",
    "shutil",
    "link",
    "rename",
    "chmod",
    "touch",
    "extract",
    "Sync",
    "Stream",
    "rite",
    "File",
    "open",
)
_SILENT_FAILURE = deferred(r"\b(?:_?exit|quit|SystemExit)\((?!0?\))|exitCode")
_LITERAL = deferred(r"""(['"])([^'"\n]*)\1""")
_TEMPORARY = deferred(r"(?i)(?<!at)te?mp(?!lat)")
_EXECUTES = (
    *("subprocess", "os.system", "os.popen", "importlib", "runpy", "exec(", "ctypes", "pytest.main", "pexpect"),
    *("child_process", "localhost", "127.0.0.1", "__import__", "system("),
)
_COMPARES = ("assert", "==", "!=", "expect", "Expect", "raise ", "exit(1", "allclose", "throw ", "FAIL", "PASS")
_IDLE_CALLS = word_set(
    "print dir len type open read parse compile insert append hasattr getattr signature getsource getfile "
    "require log format join startswith exit dirname abspath import"
)
_TEXT_CALLS = word_set("split splitlines strip find index count search findall enumerate range any all lower")
_ACTS = deferred(r"^(?!(?:import|from|def|async def|class) [^;\n]*$|[\s@#)\]}]|\w+ = [^(\n]*$).", re.M)
_CALL = deferred(r"\b(\w+)\(")
_FILE_MODULES = word_set("re os sys pathlib io glob shutil ast textwrap fileinput json fs path node:fs node:path")
_LONG_STRING = deferred(r"(\"{3}|'{3}).*?\1", re.S)
_READS = deferred(r"\.read(?:lines|_text)?\(|readFile|File\.read|fileinput")
_LOOKS_AT_SOURCE = deferred(
    r"subprocess\.\w+\(\s*\[?\s*(?:['\"](?:grep|cat|head|git\W+diff)\b|[^\n]{0,80}(?:py_compile|\bpip\b))"
)
_LANGUAGES = {"py": "python", "sh": "shell", "bash": "shell", **dict.fromkeys(("js", "mjs", "cjs", "ts"), "javascript")}


@lru_cache(maxsize=512)
def read_script(source: str, language: str) -> Script:
    source = source[:_MAX_SOURCE]
    executes = _executes(source)
    # Code in a string is only text, such as one side of a replacement, unless the script can start it.
    code = source if executes or language != "python" else _LONG_STRING.sub("''", source)
    targets = _write_targets(code)
    paths = [_path(target, code, 0) for target in targets]
    loaded = _python_imports(code) if language == "python" else dict.fromkeys(_REQUIRE.findall(code), True)
    imports = frozenset(loaded)
    elsewhere = None in paths and "tempfile" not in imports
    rewrites = bool(targets) and bool(_READS.search(code))
    without_guard = code.replace("__name__ ==", "")
    only_handles_files = imports <= _FILE_MODULES
    started = [_command(found) for found in islice(_START.finditer(code), 20)] if executes else []
    return Script(
        imports=imports,
        unused=frozenset(module for module, used in loaded.items() if not used),
        writes=tuple(dict.fromkeys(path for path in paths if path)),
        writes_elsewhere=elsewhere,
        writes_argument=any("argv" in target for target in targets),
        removes=tuple(_REMOVAL.findall(code)) if ".remove(" in code or ".unlink" in code else (),
        commands=tuple(filter(None, started)),
        starts_unseen="" in started or bool(imports & {"subprocess", "child_process"} and not started),
        handles_unnamed=_handles_unnamed(code) and "tempfile" not in imports,
        fails_silently=language == "shell" or bool(("xit" in code or "quit(" in code) and _SILENT_FAILURE.search(code)),
        rewrites=rewrites,
        appends=bool(targets) and bool(re.search(r"""appendFile|[ ,=]['"]ab?['"] *[,)]""", code)),
        executes=executes,
        compares=any(word in without_guard for word in _COMPARES),
        idle=_is_idle(code),
        only_defines=language == "python" and "def " in code and not _ACTS.search(_LONG_STRING.sub("", code)),
        only_handles_files=only_handles_files,
    )


def language_of(path: str, source: str) -> str:
    first_line = source.partition("\n")[0]
    if first_line.startswith("#!"):
        return "python" if "python" in first_line else "shell" if first_line.endswith("sh") else ""
    return _LANGUAGES.get(path.rpartition(".")[2], "")


def _command(start: re.Match[str]) -> str:
    words = [text for _, text in _LITERAL.findall((start[3] or "").replace("sys.executable", "'python'"))]
    return start[2] or shlex.join(words)


def _handles_unnamed(code: str) -> bool:
    return any(hint in code for hint in _HANDLING_HINTS) and bool(_HANDLES_FILES.search(_REMOVAL.sub("", code)))


def _executes(source: str) -> bool:
    if "subprocess" in source:
        source = _LOOKS_AT_SOURCE.sub("", source).replace("import subprocess", "")
    return any(word in source for word in _EXECUTES)


def _is_idle(code: str) -> bool:
    if "getsource(" in code:
        bare = re.sub(r"#.*|\bdef \w+", "", _LITERAL.sub("", code))
        return (_IDLE_CALLS | _TEXT_CALLS).issuperset(_CALL.findall(bare))
    short = len(code) < 1_500 and not any(word in code for word in ("assert", "==", "unittest"))
    return short and all(found[1] in _IDLE_CALLS for found in _CALL.finditer(code))


def _python_imports(source: str) -> dict[str, bool]:
    """Each module, and whether the script uses it."""
    modules: dict[str, bool] = {}
    for found in islice(_IMPORT.finditer(source), _MAX_IMPORTS):
        start = max(found.start() - 200, 0)
        before = source[start : found.start()].rpartition("\n")[2].rpartition(";")[2].lstrip()
        parent = _FROM.match(before)
        if parent or not before or before.endswith(": "):
            for words in filter(None, map(str.split, found[0][7:].partition("#")[0].split(",")[:_MAX_IMPORTS])):
                module, name = parent[1] if parent else words[0], words[-1].partition(".")[0]
                modules[module] = modules.get(module) or not name.isidentifier() or _uses(source, name, found.end())
    return modules


def _uses(source: str, name: str, position: int) -> bool:
    for _ in range(_MAX_MENTIONS):
        if (at := source.find(name, position)) < 0:
            # That runs the tests which were imported.
            return "unittest.main(" in source
        position = at + len(name)
        if not _MERE_MENTION.match(source, position):
            break
    return True


def _write_targets(source: str) -> list[str]:
    targets = []
    if any(hint in source for hint in _WRITE_HINTS):
        targets += [found[found.lastindex or 0] for found in _WRITE.finditer(source)]
    if ".write_" in source or ".open(" in source:
        targets += _PATH_WRITE.findall(source)
    return list(dict.fromkeys(target.strip() for target in targets))[:50]


def _path(expression: str, source: str, depth: int) -> str | None:
    """The path that an expression stands for: "" for a temporary file, None if the text does not show it."""
    literals = [text for _, text in _LITERAL.findall(expression)]
    rest = re.sub(
        r"\b(?:os\.path\.|path\.|pathlib\.)?(?:join|Path|abspath|resolve|str|r)\b|\W", " ", _LITERAL.sub("", expression)
    )
    names = rest.split()
    if _TEMPORARY.search(rest):
        return ""
    if not names:
        return "/".join(literals) or None
    if len(names) > 1 or depth > 3 or "{" in expression or "+" in expression:
        return None
    assigned = re.search(rf"\b{re.escape(names[0])} ?= ?([^\n;]+)", source)
    folder = _path(assigned[1].partition(" #")[0], source, depth + 1) if assigned else None
    return folder and "/".join([folder, *literals])


def paths_named(source: str) -> list[str]:
    """Quoted text that looks like a file's path."""
    literals = (text for _, text in _LITERAL.findall(source[:_MAX_SOURCE]))
    return [text for text in literals if re.fullmatch(r"[\w./-]{1,200}\.[A-Za-z]\w{0,5}", text)]


@lru_cache(maxsize=128)
def replacements(source: str) -> tuple[PartialChange, ...]:
    """The edits of a Python script that does nothing to a file's text but replace one known text with another."""
    if (
        ".replace(" not in source
        or len(source) > _MAX_SOURCE
        or re.search(r"readlines|\bre\.sub|split(?:lines)?\(", source)
    ):
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign | ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()
    texts: dict[str, str | None] = {}
    edits = []
    for node in sorted(nodes, key=lambda node: node.lineno):
        if isinstance(node, ast.Assign):
            texts.update({name.id: _text(node.value, texts) for name in node.targets if isinstance(name, ast.Name)})
        elif isinstance(node.func, ast.Attribute) and node.func.attr == "replace" and len(node.args) > 1:
            old, new = _text(node.args[0], texts), _text(node.args[1], texts)
            if old is None or new is None:
                return ()
            edits.append(replacement(old, new, everywhere=len(node.args) == 2))
    return tuple(edits)


def _text(node: ast.expr, texts: dict[str, str | None]) -> str | None:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else None
    return texts.get(node.id) if isinstance(node, ast.Name) else None
