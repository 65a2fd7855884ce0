"""Finds secrets in bytes. RE2 looks for all shapes in one pass, in linear time."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import re2

from trajstore_replay.text.escapes import DISGUISES, Span, in_original, unescaped
from trajstore_replay.text.secret_settings import SETTING, VARIABLE, is_value, secret_value

# An escaped URL inside a JSON string has three.
_LAYERS = 3

_TOKEN_SHAPES = (
    rb"sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    rb"[sr]k_live_[A-Za-z0-9]{16,}",
    rb"gh[pousr]_[A-Za-z0-9]{30,}",
    rb"github_pat_\w{30,}",
    rb"glpat-[\w-]{20,}",
    rb"(?:A[KS]IA[A-Z0-9]{16})+(?:\b|(?:[a-z]|AIza)[\w-]{12})",
    rb"AIza[\w-]{35}",
    rb"xox[abeprs]-[A-Za-z0-9-]{10,}",
    rb"hf_[A-Za-z0-9]{30,}",
    rb"npm_[A-Za-z0-9]{36}",
    rb"pypi-AgE[\w-]{40,}",
    rb"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
)
# Between two lines, with the number or the file's name that a tool puts before each.
_NO_WORD = rb"(?:[^A-Za-z_]|\\[nrt]|\\u\w\w\w\w|[\w./-]+-\d+-)"
_KEY_BEGINS = rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
_KEY_ENDS = rb"-----END [A-Z ]*-----"
_KEY_BODIES = (
    # Its lines may be numbered or quoted, as a tool shows a file or as source code holds it.
    rb"(?s)(?=.{0,200}?[A-Za-z0-9+/]{60})(?:(?!-----).){60,15000}+" + _KEY_ENDS,
    # The heading alone, as in code that parses keys, is no secret.
    rb"(?:[\w\s+/=:,]|\\(?!\")|-(?!-)){20,}(?:%s)?" % _KEY_ENDS,
)


def _token(content: bytes, start: int, end: int) -> Span | None:
    is_words = content.startswith(b"sk-", start) and not re.search(rb"[A-Z0-9]", content[start:end])
    may_end_a_word = not content.startswith((b"ghp_", b"github_pat_", b"glpat-", b"sk-ant-"), start)
    if is_words or (may_end_a_word and content[start - 1 : start].isalnum()):
        return None
    # A second token may follow with nothing between them, and the first has then taken the start of its prefix.
    rest = re.compile(rb"(?:[\w-]{16,}|[\w-]*\.eyJ[\w-]+)(?:\.[\w-]{10,})*").match(content, end)
    return start, rest.end() if rest else end


def _private_key(content: bytes, start: int, end: int) -> Span | None:
    bodies = (re.compile(body).match(content, end) for body in _KEY_BODIES)
    return next(((start, body.end()) for body in bodies if body), None)


def _password(content: bytes, start: int, end: int) -> Span | None:
    return (start, end) if is_value(content[start:end]) else None


def _variables_value(content: bytes, start: int, end: int) -> Span | None:
    return _password(content, start, end) if end - start >= 6 else None


def _credential(content: bytes, start: int, end: int) -> Span | None:
    return (start, end) if re.search(rb"[\d=]", content[start:end]) else None


# Each pattern has one group. Its function gets that group's place, and gives the secret's.
_RULES: tuple[tuple[bytes, Callable[[bytes, int, int], Span | None]], ...] = (
    (b"(%s)" % b"|".join(_TOKEN_SHAPES), _token),
    (b"(%s)" % _KEY_BEGINS, _private_key),
    (rb"(?:Bearer|Authorization: [Tt]oken) ([\w.~+/-]{24,}=*)", _credential),
    (rb"(?i)authorization\W{1,6}basic ([A-Za-z0-9+/]{8,}=*)", _password),
    (rb"""[A-Za-z]:\\*/\\*/[^\s:/@"'\\]*:([^\s/"'`\\]+)@[\w\[$]""", _password),
    (rb"""--password ["']?([^\s"'\\-][^\s"'\\]*\d[^\s"'\\]*)""", _password),
    (rb"""curl [^\n]*?(?:-u|--user) \\*["']?[\w.@-]+:([^\s"'\\]+)""", _password),
    (rb"""(?:mysql\w*(?: [^\n|;&]*?)? -u[^\n|;&]*? -p|sshpass -p ?)\\*["']?([^\s"'\\]{4,})""", _password),
    (rb"<[Pp]assword>([^\s<]{4,})</", _password),
    (rb"https?://([A-Za-z0-9]{32,})@", _credential),
    (rb"hooks\.slack\.com/services/(T\w+/B\w+/\w{20,})", _credential),
    (rb"""machine \S+(?:\s|\\+n)+login \S+(?:\s|\\+n)+password ([^\s"\\]+)""", _password),
    (rb"""[\w.-]:([^\s/"'`\\:]+)@tcp\(""", _password),
    (rb"""(?:requirepass|masterauth) \\*["']?([^\s"'\\]*\d[^\s"'\\]*)""", _variables_value),
    (rb"""(?:USER|ROLE) [^\n;]*?(?:PASSWORD|IDENTIFIED BY) \\*'([^\s'\\]+)""", _password),
    # Docker's and Kubernetes' credentials, in base64.
    (rb"""(?:"auth\\*"|\.dockerconfigjson|client-key-data|tls\.key): ?\\*"?([A-Za-z0-9+/]{16,}=*)""", _credential),
    # A variable in a Dockerfile, in PHP, as a shell's default, and as a pair of `name` and `value`.
    (rb"""ENV %s +\\*["']?([^\s"'\\=][^"'\\\r\n]*)""" % VARIABLE, _variables_value),
    (rb"""define\( ?\\*["']%s\\*["'], ?\\*["']([^"'\\\r\n]+)""" % VARIABLE, _variables_value),
    (rb"""\$\{%s:-([^\s"'\\}]+)\}""" % VARIABLE, _variables_value),
    (rb"""name\W+%s%s+value\\*"? ?[:=] ?\\*["']?([^\s"'\\][^"'\\\r\n,}]*)""" % (VARIABLE, _NO_WORD), _variables_value),
    (SETTING, secret_value),
)


def may_hold_secret(content: bytes) -> bool:
    """False is certain, for JSON text too."""
    return bool(_all_rules().Match(content))


def find_secrets(content: bytes, layers: int = _LAYERS) -> list[Span]:
    """Sorted, and none overlaps another."""
    fired = _all_rules().Match(content)
    if not fired:
        return []
    spans = [
        span
        for number in fired
        if number < len(_RULES)
        for found in _rule(number).finditer(content)
        if (span := _RULES[number][1](content, *found.span(1)))
    ]
    if layers and (plain := unescaped(content)) != content and (hidden := find_secrets(plain, layers - 1)):
        spans += in_original(hidden, content)
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


@cache
def _all_rules() -> Any:
    rules = re2.Set.SearchSet(_any_bytes())
    for pattern in (*(pattern for pattern, _ in _RULES), DISGUISES):
        rules.Add(pattern)
    rules.Compile()
    return rules


@cache
def _rule(number: int) -> Any:
    return re2.compile(_RULES[number][0], _any_bytes())


def _any_bytes() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return options
