"""Programs that only start another program."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from trajstore_replay.shell.programs import entries
from trajstore_replay.text.patterns import deferred


class _Wrapper(NamedTuple):
    # Its options that take a value, and those whose value is the folder to run in.
    valued: str = ""
    folder: str = ""
    # How many operands come before the wrapped program.
    operands: int = 0
    # With one of these words next, it wraps nothing.
    own: str = ""


_PLAIN = """
    nohup, setsid, exec, builtin, stdbuf, unbuffer, caffeinate, chronic, valgrind, cross-env, bunx, bun x, pnpx
    yarn dlx, npm exec, pnpm exec, yarn exec, poetry run, pipenv run, pdm run, hatch run, pipx run, rye run, bundle exec
    pnpm dlx, opam exec, asdf exec, devbox run, rtk proxy, rtk test, rtk err, rtk summary, rtk lint
    pyenv exec, fnm exec, gem exec
"""
_WRAPPERS: dict[tuple[str, ...], _Wrapper] = {
    **dict.fromkeys(entries(_PLAIN), _Wrapper()),
    **dict.fromkeys((("timeout",), ("gtimeout",)), _Wrapper("-s -k --signal --kill-after", operands=1)),
    **dict.fromkeys((("mise", "exec"), ("mise", "x")), _Wrapper(folder="-C --cd")),
    **dict.fromkeys(entries("conda run, mamba run, micromamba run"), _Wrapper("-n -p --name --prefix", "--cwd")),
    **dict.fromkeys(entries("taskset, flock, direnv exec, rustup run, nvm exec"), _Wrapper(operands=1)),
    ("command",): _Wrapper(own="-v -V"),
    ("env",): _Wrapper("-u", "-C --chdir"),
    ("sudo",): _Wrapper("-u -g", "-D --chdir"),
    ("nice",): _Wrapper("-n"),
    ("time",): _Wrapper("-f -o"),
    ("xvfb-run",): _Wrapper("-s -n"),
    ("dotenv",): _Wrapper("-e"),
    ("npx",): _Wrapper("-p --package"),
    **dict.fromkeys(entries("uvx, uv tool run"), _Wrapper("--from --with -p --python")),
    ("corepack",): _Wrapper(own="enable disable prepare install cache"),
    ("uv", "run"): _Wrapper("--with -p --python --extra --group --project --package --env-file", "--directory"),
    ("pixi", "run"): _Wrapper("-e"),
    ("rtk",): _Wrapper(own="gain discover init config read smart json deps log"),
}
_FIRST_WORDS = frozenset(wrapper[0] for wrapper in _WRAPPERS)
_ASSIGNMENT = deferred(r"[A-Za-z_][\w\[\]]*\+?=")
# A version of a tool, as `mise exec node@20 --` names one.
_TOOL_VERSION = deferred(r"\w+@[\w.]+")


def unwrap(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """The program that does the work with its arguments, the variables set for it, and the folder that it is put in."""
    at, environment, folder = 0, [], None
    while at < len(words):
        if "=" in words[at] and _ASSIGNMENT.match(words[at]):
            environment.append(words[at])
            at += 1
            continue
        if (name := words[at].rpartition("/")[2]) not in _FIRST_WORDS:
            break
        keys = ((name, *words[at + 1 : at + length]) for length in (3, 2))
        key = next(filter(_WRAPPERS.__contains__, keys), (name,))
        wrapper, inner = _WRAPPERS.get(key), at + len(key)
        if wrapper is None or inner == len(words) or words[inner] in wrapper.own.split():
            break
        while inner < len(words) and (
            words[inner][:1] == "-" or (name == "mise" and _TOOL_VERSION.match(words[inner]))
        ):
            option, equals, value = words[inner].partition("=")
            if option in wrapper.folder.split():
                folder = value or "".join(words[inner + 1 : inner + 2])
            inner += 2 if not equals and option in f"{wrapper.valued} {wrapper.folder}".split() else 1
        if inner + wrapper.operands >= len(words) or words[inner + wrapper.operands].endswith(("/", ".")):
            break
        at = inner + wrapper.operands
    return tuple(words[at:]), tuple(environment), folder


def inline_shell(argv: Sequence[str]) -> int | None:
    """The position of the script in `sh -c SCRIPT`."""
    if argv[0].rpartition("/")[2] not in ("bash", "sh", "zsh", "dash"):
        return None
    return next((at + 1 for at, word in enumerate(argv[:-1]) if re.fullmatch(r"-[a-z]*c", word)), None)
