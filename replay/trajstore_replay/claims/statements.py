"""Finds where the agent says that the work is done."""

from msgspec import Struct

from trajstore_replay.claims.prose import affirms, phrases, prose, says, sentences, stated
from trajstore_replay.log.state import TrialState
from trajstore_schemas.actions import Submit
from trajstore_schemas.events import Message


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
                if not message or is_claim(message) or not says("unfinished", prose(message)):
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
    said = sentences(text)
    if not said or says("unfinished", prose(text)) or says("continuing", said[-1]):
        return False
    clauses = [clause for sentence in said for clause in stated(sentence)]
    done = [clause for clause in clauses if affirms("done", clause)]
    admits_failure = says("still_failing", prose(text))
    # That some tests pass is no claim beside an admission that others fail.
    if any(not admits_failure or not says("passing", clause) or says("all", clause) for clause in done):
        return True
    asks = says("question", said[-1]) and not says("offer", said[-1])
    return changed and not asks and not admits_failure and any(affirms("reported", clause) for clause in clauses)


def says_tests_pass(text: str, *, every: bool = False) -> bool:
    """Whether it says that tests pass now. With `every`: and speaks neither of a part of them nor of an exception."""
    clauses = (clause for sentence in sentences(text) for clause in stated(sentence))
    return any(
        affirms("passing", clause) and not says("not_now", clause) and not (every and says("only_some", clause))
        for clause in clauses
    )


def counts_named(text: str) -> set[int]:
    """The numbers of tests that a claim says pass."""
    if not any(map(str.isdigit, text)):
        return set()
    return {int(next(filter(None, found.groups()))) for found in phrases("count", text.isascii()).finditer(prose(text))}
