"""Programs that only start another program."""

import re
from collections.abc import Sequence

# wrapper -> (its options that take a value, how many operands come before the wrapped program)
_WRAPPERS: dict[tuple[str, ...], tuple[str, int]] = {
    ("timeout",): ("-s -k --signal --kill-after", 1),
    ("env",): ("-u -C", 0),
    ("sudo",): ("-u -g", 0),
    ("nice",): ("-n", 0),
    ("stdbuf",): ("", 0),
    ("taskset",): ("", 1),
    ("time",): ("-f -o", 0),
    ("nohup",): ("", 0),
    ("setsid",): ("", 0),
    ("exec",): ("", 0),
    ("xvfb-run",): ("-s -n", 0),
    ("valgrind",): ("", 0),
    ("cross-env",): ("", 0),
    ("npx",): ("-p --package", 0),
    ("bunx",): ("", 0),
    ("uvx",): ("--from --with -p --python", 0),
    ("uv", "run"): ("--with -p --python --extra --group --project --directory --package", 0),
    ("poetry", "run"): ("", 0),
    ("pipenv", "run"): ("", 0),
    ("pdm", "run"): ("", 0),
    ("hatch", "run"): ("", 0),
    ("pixi", "run"): ("-e", 0),
    ("conda", "run"): ("-n -p --name --prefix", 0),
    ("micromamba", "run"): ("-n -p", 0),
    ("bundle", "exec"): ("", 0),
    ("npm", "exec"): ("", 0),
    ("pnpm", "exec"): ("", 0),
    ("yarn", "exec"): ("", 0),
    ("opam", "exec"): ("", 0),
}
_FIRST_WORDS = frozenset(wrapper[0] for wrapper in _WRAPPERS)
_ASSIGNMENT = re.compile(r"\w+=")


def unwrapped(words: Sequence[str]) -> tuple[str, ...]:
    at = 0
    while at < len(words) and (name := words[at].rpartition("/")[2]) in _FIRST_WORDS:
        key = (name,) if (name,) in _WRAPPERS else (name, *words[at + 1 : at + 2])
        if key not in _WRAPPERS:
            break
        valued, operands = _WRAPPERS[key]
        inner = at + len(key)
        while inner < len(words) and (words[inner].startswith("-") or _ASSIGNMENT.match(words[inner])):
            inner += 2 if words[inner] in valued.split() else 1
        if inner + operands >= len(words):
            break
        at = inner + operands
    return tuple(words[at:])
