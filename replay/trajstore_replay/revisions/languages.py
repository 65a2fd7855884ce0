"""What comments and layout mean in each language. A file of any other kind is compared exactly."""

import re
from typing import Literal, NamedTuple

from trajstore_replay.log.roles import is_fixture, name_of
from trajstore_replay.text.patterns import deferred

# What white space means outside strings:
# free         it only separates tokens
# lines        a line break can also end a statement
# spaces       so can a space within a line; only indentation and blank lines are free
# indentation  only blank lines are free
# exact        nothing is free
Layout = Literal["free", "lines", "spaces", "indentation", "exact"]


class Language(NamedTuple):
    # Its name in Pygments.
    lexer: str
    layout: Layout


# Each lexer with the endings or names of its files, where those are not just its own name.
_LEXERS: dict[Layout, str] = {
    "free": "c:c,h cpp:cc,cpp,cxx,hpp,hh cuda:cu java csharp:cs rust:rs dart protobuf:proto solidity:sol zig sql php",
    "lines": "javascript:js,mjs,cjs jsx typescript:ts,mts,cts tsx go kotlin:kt,kts lua splus:r terraform:tf,hcl",
    "spaces": "bash:sh,bash,zsh ruby:rb,rake perl:pl,pm swift groovy:groovy,gradle elixir:ex,exs julia:jl css scss less"
    " cmake toml powershell:ps1 ocaml:ml clojure:clj docker:dockerfile graphql",
    "indentation": "python:py,pyi cython:pyx scala haskell:hs make:makefile,mk ini:ini,cfg",
    "exact": "yaml:yml,yaml html:html,htm xml",
}
_LANGUAGES = {
    ending: Language(lexer, layout)
    for layout, entries in _LEXERS.items()
    for lexer, _, endings in (entry.partition(":") for entry in entries.split())
    for ending in (endings or lexer).split(",")
}

DOCTEST = deferred(r"^[ \t]*>>>.*(?:\n.*\S.*)*", re.M)
# Comments that a compiler, a test runner or another tool obeys.
DIRECTIVE = deferred(
    r"\A(?:#!|//(?:go:|export |line |extern )|/\*[!+]|///? *<|#(?:SBATCH|PBS|MISE|USAGE)\b|\{-#|<!--\[if|<!--#)"
    r"|\A\W*(?:type|pragma|pylint|mypy|pyright|pyre|ty|ruff|flake8|fmt|isort|yapf|cython|distutils|doctest|rubocop"
    r"|typed|swiftlint|swift-tools-version|lint|mise|yaml-language-server|frozen_string_literal|(?:en)?coding) ?:"
    r"|\A-- (?:name|migrate):|\A// ?#(?:include|cgo|define) |\A# (?:dependencies|requires-python) = "
    r"|\A//[/!] +(?:assert\w*!|let |use ).*;"
    r"|\A\W*(?:(?:syntax|escape) ?=|(?:[Uu]nordered o|O)utput:|(?:globals?|exported) \w+(?:,|:|\W*\Z)|/// script)"
    r"|-\*-.*coding|\+(?:build|goose|kubebuilder|k8s|migrate)\b|@(?:ts-|jsx|flow\b|generated|\w+-environment)|__PURE__"
    r"|@(?:test|dataProvider|depends|group|requires|vite-ignore)\b|sourceMappingURL|webpack[A-Z]|>>> "
    r"|(?i:\b(?:noqa|nolint|nosec|nosonar|nocov|no cover|shellcheck \w+=|hadolint ignore|yamllint disable))"
    r"|\b(?:eslint|oxlint|tslint|stylelint|biome|prettier|deno-lint|deno-fmt|istanbul|[cv]8|clang-format|phpcs|phpstan)"
    r"[ :-](?:disable|enable|ignore|env|off|on)\b"
)


def language_of_file(path: str) -> Language | None:
    language = _LANGUAGES.get(name_of(path).rpartition(".")[2].lower())
    return None if is_fixture(path) else language
