"""Tells `DB_PASSWORD=hunter2` from `password = form.password`: a setting's value from ordinary code."""

import re
from typing import Literal

_PASSWORDS = (
    rb"(?:pass(?:word|wd|phrase)|secret)(?:_(?:\d|prod|production|staging|dev))?|[a-z][_.-]pwd?"
    rb"|(?:db|sql|pg|postgres|redis|smtp|mail|ftp|admin|root|user|default)_?pass|\bpwd"
)
_TOKENS = (
    rb"token|(?:api|secret|private|access|account|auth|app|master|signing|encryption|license)[_.-]?key|secret_key_base"
)
# The name of an environment variable that holds a secret.
VARIABLE = rb"[A-Z0-9_]*(?:PASSWORD|PASSWD|_PWD|SECRET|_TOKEN|(?:API|SECRET|PRIVATE|ACCESS)_?KEY)"
# A name's last word, a sign, and the start of a value. Backslashes let it be noticed inside JSON text too.
SETTING = rb"""(?i)(%s|%s|_key)\\*["']?[ \t]*[:=][ \t]*\\*["']?[^\s"'=]""" % (_PASSWORDS, _TOKENS)

_ASSIGNED = (
    rb"""["']?(?P<sign>[ \t]*[:=][ \t]*)(?:(?P<quote>["'])(?P<quoted>(?:(?!(?P=quote))[^\\\n]|\\.)+)(?P=quote)"""
    rb"""|(?P<bare>(?:(?!&&|\|\||;(?:\s|$))[^\s"'`\\\x1b]|\\(?![nrtux"'\\])"""
    rb"""|(?<=\w\w)(?<!\W[rbf][rbf])["'`](?=\w))+))"""
)
# What a tool puts before a file's line: its number, the file's name, or a diff's sign.
_LINE_START = (
    rb"""(?: *\d+(?:[\t:-]|\xe2\x86\x92|\| ?)|[\w./-]+(?::(?:\d+:)?|-\d+-)|[+-]|[<>] )?"""
    rb"""([ \t]*)(?:- |# ?)?["']?(?:[a-z]+-)*"""
)
_LINE_END = rb"[,;]?[ \t]*(?:\r?\n|\r?$|#|//)"
_NO_VALUE = (
    rb"(?i)[\w-]*\$[{(].*|\$(?:\d|[a-z_]\w*)|\{.*\}.*|\{[\w.]*[{(\[].*|<[\w-]+|<.*>.*|%\(.*|%s(?:\W.*)?|%\w+%|\[masked\].*|[(\[{]"
    rb"|(?:\.{0,2}|~)/[a-z.][\w.-]*/.*|arn:.*|.*\[a-z.*|(.)\1*"
    rb"|none|null|nil|true|false|undefined|required|optional|str|string|bytes|redacted|change_?me|your[_ -].*|.*\.\.\."
    rb"|(?-i:(?:new|old|my)?_?(?:pass|passwd|password|pwd|secret|token|key)\d?)"
)
_MADE_UP = rb"(?i)test|dummy|fake|mock|example|sample|placeholder|xxx"
_EXPRESSION = (
    rb"[A-Za-z_][\w.]*(?:[(\[<].*|[,)\]]+:?)|[A-Za-z_]\w*(?:\.[A-Za-z_]+)+|[rbfu]{1,2}"
    # A cast, minified code, a type, and the name of another key.
    rb"|\(\w+\*?\).*|.*,[\w.#]+[:=].*|Incomplete|Final|[\w./]+(?:Key|Token|Str|_key|_token|_KEY|_TOKEN|_SECRET)"
)
# After `NAME=` a password may hold dots and brackets, so only this is taken for code.
_PLAINLY_CODE = rb".*(?:[,(\[]|\(\))|(?:os|sys|self|args|settings|config|process)\..*|[rbfu]{1,2}"
_NAMES_NO_SECRET = rb"(?i)(?:\barn:\S*:|::)\w+$|(?:next|page|lock|change|idempotency|public_?key)\w*token$"
# A field's caption, a type, or the name of a variable.
_DESCRIBES = rb"(?i:.*(?:pass|pwd|secret|hash|crypt|\s).*|unknown|boolean|object|number)|(?:[A-Z][a-z]+)+|[^!-~]+"
_PROSE = rb"(?i:the|an?|for|of|to|is|if|or|password|secret|token|key)\b"
_FURTHER_WORDS = rb"(?: (?!%s)[\w!@^*+][\w!@#^*+'-]*)+(?=[ \t]*(?:\r?\n|$| #))" % _PROSE
# An option, a URL's query or a connection string.
_IN_PARAMETERS = rb"(?:[?&;-]|literal=|\b(?:host|user|dbname)=[\w.-]+ )$"
_CONTEXT = 300

# "data" is JSON, YAML or the like, which a dictionary in code can resemble.
_Place = Literal["variable", "settings file", "data", "own line", "code"]


def is_value(text: bytes) -> bool:
    """As opposed to a reference to one, or a word that stands in for one."""
    return not re.fullmatch(_NO_VALUE, text)


def secret_value(content: bytes, word_start: int, word_end: int) -> tuple[int, int] | None:
    """The value after the word that `SETTING` found, if it is a secret."""
    found = re.compile(_ASSIGNED).match(content, word_end, word_end + 10 * _CONTEXT)
    if found is None:
        return None
    line = content[max(word_start - _CONTEXT, 0) : word_end].rpartition(b"\n")[2]
    before = line.rstrip(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")
    name, quote = line[len(before) :], found["quote"]
    start, end = found.span("quoted" if quote else "bare")
    value = content[start:end]
    if name.lower() == b"pwd" and (not before.endswith(b";") or found["sign"] != b"="):
        return None
    if not quote and before.endswith((b"?", b"&", b";")):
        value = re.split(rb"[&;]", value)[0]
    elif not quote and b"{" in before and b":" in found["sign"]:
        value = re.split(rb"[,}]", value)[0]
    elif not quote and name.isupper() and (words := _further_words(content, word_start, end, before, found["sign"])):
        value, end = value + words, end + len(words)
    # In `grep "PASSWORD=" .env` the quote ends a string.
    closes_string = quote and content[word_end : word_end + 1] != quote and before.count(quote) % 2
    if closes_string or not is_value(value) or re.search(_NAMES_NO_SECRET, line[-100:]):
        return None
    as_in_env_file = name.isupper() and found["sign"] == b"=" and not re.search(rb"(?:\(|, |  |^\t+)$", before)
    if not quote and re.fullmatch(_PLAINLY_CODE if as_in_env_file else _EXPRESSION, value):
        return None
    place = _place(before, name, found["sign"], bool(quote), content[end : end + _CONTEXT][bool(quote) :])
    return (start, start + len(value)) if _is_secret(content[word_start:word_end], value, place) else None


def _further_words(content: bytes, start: int, end: int, before: bytes, sign: bytes) -> bytes:
    """In YAML or a file of variables the value is the rest of the line. In a script, a command may follow it."""
    words = re.compile(_FURTHER_WORDS).match(content, end, end + _CONTEXT)
    if not words or not re.fullmatch(_LINE_START, before):
        return b""
    above = content[max(start - _CONTEXT, 0) : start].split(b"\n")[-2:-1]
    below = content[end : end + _CONTEXT].split(b"\n")[1:2]
    lines = [line for line in above + below if re.match(rb"[^#]*[A-Za-z]", line)]
    among_variables = lines and all(re.match(_LINE_START + rb"[A-Z][A-Z0-9_]*=", line) for line in lines)
    return words[0] if sign == b": " or among_variables or b".env" in before else b""


def _place(before: bytes, name: bytes, sign: bytes, quoted: bool, after: bytes) -> _Place:
    is_argument = re.match(rb",|(?:\s|\\n)*\)", after) or before.endswith((b"(", b", "))
    if sign == b"=" and not is_argument and (name.isupper() or re.search(_IN_PARAMETERS, before)):
        return "variable"
    # The environment, printed as a dictionary.
    if b":" in sign and name.isupper() and b"_" in name and re.search(rb"""(?:\{|, )["']?$""", before):
        return "variable" if quoted or b"environment: {" in before else "code"
    if before.endswith(b"$env:"):
        return "variable"
    if quoted and _is_inline_data(before, sign):
        return "data"
    line_start = re.fullmatch(_LINE_START, before)
    if not line_start or not re.match(_LINE_END, after) or (sign == b"=" and is_argument):
        return "code"
    if not quoted and (name.isupper() if b":" in sign else sign == b"=" and not line_start[1]):
        return "variable"
    if quoted and not line_start[1] and not name.isupper():
        return "settings file"
    is_yaml = b":" in sign and not re.match(rb"[,;]|\s*[})]", after)
    if is_yaml and quoted and name.isupper():
        return "variable"
    # Python is not indented by two, nor are its signs aligned.
    return "data" if is_yaml or (quoted and (line_start[1] == b"  " or sign.startswith(b"  "))) else "own line"


def _is_inline_data(before: bytes, sign: bytes) -> bool:
    """A table of TOML or Terraform; or JSON that has no spaces, fills its line, or is a command's argument."""
    if sign == b" = ":
        return bool(re.search(rb"= \{ (?:[^()]*, )?$", before))
    in_object = rb"""(?:%s(?<![ \t])|.*')\[?\{(?:"[^"\\]*"|[\s\d.:,{}\[\]]|true|false|null)*\"""" % _LINE_START
    return before.endswith(b'"') and (sign == b":" or bool(re.fullmatch(in_object, before)))


def _is_secret(word: bytes, value: bytes, place: _Place) -> bool:
    """The more the place looks like code, the more the value must look like a real secret."""
    is_password = re.fullmatch(_PASSWORDS, word, re.IGNORECASE)
    mixed = bool(re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)) and b" " not in value
    if not is_password and not re.fullmatch(_TOKENS, word, re.IGNORECASE):
        return place == "variable" and mixed and len(value) >= 20
    if place == "variable":
        return len(value) >= 4 if is_password else len(value) >= 8 and not value.isdigit()
    if place != "settings file" and re.search(_MADE_UP, value):
        return False
    if place == "code":
        return mixed and len(value) >= 16
    if is_password:
        is_plain = place == "data" and b"secret" not in word.lower() and not re.fullmatch(_DESCRIBES, value)
        return len(value) >= 6 and (mixed or is_plain or place == "settings file")
    return mixed and len(value) >= 12
