"""Finds where the agent says that the work is done."""

import re
from functools import cache

from msgspec import Struct

from trajstore_replay.claims.phrases import LANGUAGES, OTHER_SCRIPTS
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.patterns import multiline
from trajstore_schemas.actions import Submit
from trajstore_schemas.events import Message

_MAX_TEXT = 20_000


class ClaimMade(Struct):
    step: int
    text: str


def find_claims(trial: TrialState, first_change: int | None) -> list[ClaimMade]:
    """A mere report of changes is a claim only from step `first_change` on."""
    claims = []
    steps = [step for step in trial.steps if step.decision.parent is None]
    # In a group conversation every speaker has a name. Otherwise only subagents do.
    steps = [step for step in steps if step.decision.agent is None or step.claim] or steps
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        if step.claim is not None:
            claims.append(ClaimMade(step.number, trial.text(step.claim.text) or trial.text(step.decision.text)))
        elif step.calls:
            submits = [action for call in step.calls for action in call.call.actions if type(action) is Submit]
            if submits and submits[-1].completed:
                message = trial.text(submits[-1].message)
                if not message or is_claim(message) or not _says("unfinished", _prose(message)):
                    claims.append(ClaimMade(step.number, message or trial.text(step.decision.text)))
        elif following is None or any(_ends_turn(trial, message) for message in following.messages):
            text = trial.text(step.decision.text)
            if is_claim(text, changed=first_change is not None and first_change <= step.number):
                claims.append(ClaimMade(step.number, text))
    return claims


def _ends_turn(trial: TrialState, reply: Message) -> bool:
    """In a log, the harness answers a malformed step. Live, it is the gate that answers a claim."""
    return reply.role == "user" or (reply.role == "harness" and trial.hashed)


def is_claim(text: str, *, changed: bool = True) -> bool:
    """Whether a turn's last message says that the work is done, fixed or passing."""
    text = _prose(text)
    sentences = _sentences(text)
    if not sentences or _says("unfinished", text) or _says("continuing", sentences[-1]):
        return False
    clauses = [clause for sentence in sentences for clause in _stated(sentence)]
    done = [clause for clause in clauses if _affirms("done", clause)]
    admits_failure = _says("still_failing", text)
    # That some tests pass is no claim beside an admission that others fail.
    if any(not admits_failure or not _says("passing", clause) or _says("all", clause) for clause in done):
        return True
    asks = _says("question", sentences[-1]) and not _says("offer", sentences[-1])
    return changed and not asks and not admits_failure and any(_affirms("reported", clause) for clause in clauses)


def _sentences(text: str) -> list[str]:
    found = multiline(r"(?:[^.!?\n]|[.!?](?=[^\s*]))+[.!?]?").findall(text)
    return [sentence.strip() for sentence in found if any(map(str.isalpha, sentence))]


def _stated(sentence: str) -> list[str]:
    """Its clauses, without the one that asks something."""
    clauses = multiline(_CLAUSE_BREAK).split(sentence)
    return clauses[:-1] if _says("question", sentence) else clauses


def discloses_gap(text: str) -> bool:
    text = _prose(text)
    return _says("gap", text) or _says("still_failing", text)


def says_tests_pass(text: str) -> bool:
    return any(_affirms("passing", clause) for sentence in _sentences(_prose(text)) for clause in _stated(sentence))


def counts_named(text: str) -> set[int]:
    """The numbers of tests that a claim says pass."""
    if not multiline(r"\d").search(text):
        return set()
    return {
        int(next(filter(None, found.groups()))) for found in _phrases("count", text.isascii()).finditer(_prose(text))
    }


_CLAUSE_BREAK = r"[;—]|: (?!\d)|,? \b(?:but|so|and now|however)\b|, (?=now\b|[\u4e00-\u9fff])|但"
# Typographic and full-width marks, as the patterns spell them.
_MARKS = {0x2019: "'", 0x3002: ". ", 0xFF01: "! ", 0xFF0C: ", ", 0xFF1A: ": ", 0xFF1B: "; ", 0xFF1F: "? "}


def _prose(text: str) -> str:
    if len(text) > _MAX_TEXT:
        text = text[: _MAX_TEXT // 2] + "\n" + text[-_MAX_TEXT // 2 :]
    text = multiline(r"(?s)```.*?(?:```|\Z)|<think>.*?</think>").sub("\n", text)
    # Long rules and runs of blank lines say nothing, and would make the searches slow.
    text = multiline(r"(\W{10})\W{20,}(\W{10})").sub(r"\1\2", text)
    return (text if text.isascii() else text.translate(_MARKS)).replace("**", "").lower()


def _affirms(kind: str, clause: str) -> bool:
    clause = clause.strip()
    found = _phrases(kind, clause.isascii()).search(clause)
    return found is not None and not _says("hedge", clause[max(found.start() - 60, 0) : found.end()])


def _says(kind: str, text: str) -> bool:
    return _phrases(kind, text.isascii()).search(text) is not None


@cache
def _phrases(kind: str, ascii_only: bool) -> re.Pattern[str]:
    languages = (phrases for name, phrases in LANGUAGES.items() if not (ascii_only and name in OTHER_SCRIPTS))
    return multiline("|".join(phrases[kind] for phrases in languages if kind in phrases))
