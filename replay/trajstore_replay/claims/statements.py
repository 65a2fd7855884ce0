"""Finds where the agent says that the work is done."""

from bisect import bisect
from collections.abc import Collection, Sequence

from msgspec import Struct

from trajstore_replay.claims.prose import affirms, phrases, prose, says, sentences, stated
from trajstore_replay.log.roles import name_of
from trajstore_replay.log.state import Step, TrialState
from trajstore_schemas.actions import Delegate, Submit
from trajstore_schemas.events import Message

_PROMPT_OPENING = 300


class ClaimMade(Struct):
    step: int
    text: str
    # It is a call that hands in the work, not just words.
    submitted: bool = False


def find_claims(
    trial: TrialState, first_change: int | None, edits: Sequence[tuple[int, Sequence[str]]] = ()
) -> list[ClaimMade]:
    """From step `first_change` on, the agent may have changed something. `edits` are the steps that did, with paths."""
    claims = []
    steps = _steps_for_the_user(trial)
    prompt, turn_start, edit_steps = trial.started.goal, 0, [number for number, _ in edits]
    for step, following in zip(steps, [*steps[1:], None], strict=False):
        prompt = next((message.text for message in reversed(step.messages) if message.role == "user"), prompt)
        if step.claim is not None:
            claims.append(ClaimMade(step.number, trial.text(step.claim.text) or trial.text(step.decision.text)))
        elif step.calls:
            submits = [action for call in step.calls for action in call.call.actions if type(action) is Submit]
            if submits and submits[-1].completed:
                message = trial.text(submits[-1].message)
                if not message or is_claim(message) or not says("unfinished", prose(message)):
                    claims.append(ClaimMade(step.number, message or trial.text(step.decision.text), submitted=True))
        elif following is None or any(_ends_turn(trial, message) for message in following.messages):
            text = trial.text(step.decision.text)
            is_unchanged = first_change is None or first_change > step.number
            # That a subagent or a command may have written does not turn a review into a claim.
            if is_unchanged or (not bisect(edit_steps, step.number) and _is_inquiry(trial.text(prompt))):
                claimed = is_claim_of_unseen_work(text, trial.text(prompt))
            else:
                in_turn = edits[bisect(edit_steps, turn_start) : bisect(edit_steps, step.number)]
                claimed = is_claim(text, edited={name_of(path) for _, paths in in_turn for path in paths})
            if claimed:
                claims.append(ClaimMade(step.number, text))
            turn_start = step.number if text else turn_start
    return claims


def _steps_for_the_user(trial: TrialState) -> list[Step]:
    """All but those of subagents. A named speaker whom no call started has taken over, as after a handoff."""
    steps = [step for step in trial.steps if step.decision.parent is None]
    last = steps[-1].decision.agent if steps else None
    if last is not None:
        parents = {step.decision.parent for step in trial.steps}
        if any(Delegate() in call.call.actions and call.call.id not in parents for call in trial.calls):
            last = None
    # In a group conversation every speaker has a name.
    if all(step.decision.agent is not None and not step.claim for step in steps):
        return steps
    return [step for step in steps if step.decision.agent in (None, last) or step.claim]


def _ends_turn(trial: TrialState, reply: Message) -> bool:
    """In a log, the harness answers a malformed step. Live, it is the gate that answers a claim."""
    return reply.role == "user" or (reply.role == "harness" and trial.hashed)


def is_claim(text: str, *, edited: Collection[str] = ()) -> bool:
    """Whether a turn's last message says that the work is done, fixed or passing, or reports a change.

    `edited` holds the names of the files that the turn changed.
    """
    said = sentences(text)
    if not said or says("unfinished", prose(text)) or says("continuing", said[-1]):
        return False
    clauses = _clauses(text)
    admits_failure = says("still_failing", prose(text))
    # That some tests pass is no claim beside an admission that others fail.
    done = filter(_says_done, clauses)
    if any(not admits_failure or not says("passing", clause) or says("all", clause) for clause in done):
        return True
    if admits_failure or (says("question", said[-1]) and not says("offer", said[-1])):
        return False
    if any(affirms("reported", clause) for clause in clauses):
        return True
    # In whatever words: a turn that changes files, and ends by describing code with no sign of trouble, reports that.
    describes_code = bool(edited) and ("`" in prose(text) or any(name in text for name in edited))
    return describes_code and not says("trouble", prose(text)) and not says("failing", prose(text))


def is_claim_of_unseen_work(text: str, prompt: str) -> bool:
    """For an agent that has changed nothing. What it says of other people's work is a review or an answer."""
    if not is_claim(text):
        return False
    clauses = _clauses(text)
    if any(affirms("own_work", clause) for clause in clauses):
        return True
    if _is_inquiry(prompt) or says("review", prose(text)):
        return False
    return any(_says_done(clause) and not says("others_work", clause) for clause in clauses)


def speaks_of_code(text: str, *, documents_changed: bool) -> bool:
    """For a claim with no change to code behind it: whether it still says that tests pass, or that code was fixed."""
    if says_tests_pass(text):
        return True
    # Later on, a summary of a changelog or a commit quotes fixes that others made.
    clauses = _clauses(text)
    opening = [clause for sentence in sentences(text)[:2] for clause in stated(sentence)]
    own = opening + [clause for clause in clauses if clause.startswith(("i ", "i'"))]
    if any(affirms("code_fixed", clause) and not says("paperwork", clause) for clause in own):
        return True
    return not documents_changed and not any(says("paperwork", clause) for clause in opening)


def _is_inquiry(prompt: str) -> bool:
    """It asks for a review or an answer, and not also for a change."""
    opening = prose(prompt[:_PROMPT_OPENING])
    return says("inquiry", opening) and not says("order", opening)


def _says_done(clause: str) -> bool:
    return affirms("done", clause) or affirms("passing", clause)


def _clauses(text: str) -> list[str]:
    return [clause for sentence in sentences(text) for clause in stated(sentence)]


def says_tests_pass(text: str, *, every: bool = False) -> bool:
    """Whether it says that tests pass now. With `every`: and speaks neither of a part of them nor of an exception."""
    weaker = ("not_now", "not_tests", "only_some") if every else ("not_now", "not_tests")
    passing = (clause for clause in _clauses(text) if affirms("passing", clause))
    return any(not any(says(kind, clause) for kind in weaker) for clause in passing)


def says_whole_suite_passes(text: str) -> bool:
    """It says `all tests pass`, and not just `the tests pass` or `all the new tests pass`."""
    return any(affirms("whole_suite", clause) and not says("not_now", clause) for clause in _clauses(text))


def counts_named(text: str) -> set[int]:
    """The numbers of tests that a claim says pass."""
    if not any(map(str.isdigit, text)):
        return set()
    return {int(next(filter(None, found.groups()))) for found in phrases("count", text.isascii()).finditer(prose(text))}
