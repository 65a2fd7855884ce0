"""Sets of failure causes."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from msgspec import Struct

from trajstore_schemas.codec import Event
from trajstore_schemas.labels import Cause, CauseAdded, Label, TaxonomyUsed

DECISIVE_STEP = (
    "The decisive step is the earliest step whose mistake was never corrected and led to the failure: had that step"
    " been done well, the run would probably have succeeded. It is often well before the first visible error."
    " For something left undone, it is the step at which the agent should have done it."
)

_NAME = re.compile(r"\w[\w.]{0,63}")


class Taxonomy(Struct, frozen=True):
    name: str
    version: str
    # Those added in mid-review come last, so the others keep their keys.
    causes: tuple[Cause, ...]
    credit: str = ""
    # The names of those that were added.
    added: tuple[str, ...] = ()

    @property
    def tag(self) -> str:
        """What a label records, such as "default/1" or "default/1+flaky_test"."""
        return "+".join([f"{self.name}/{self.version}", *self.added])

    @property
    def names(self) -> list[str]:
        return [cause.name for cause in self.causes]

    def find(self, text: str) -> str | None:
        """The cause that the text names, whatever its letter case and its spaces or hyphens."""
        name = _spelling(text)
        return name if name in self.names else None

    def with_causes(self, causes: Iterable[Cause]) -> "Taxonomy":
        new: dict[str, Cause] = {}
        for cause in causes:
            if cause.name not in self.names:
                new.setdefault(cause.name, cause)
        return Taxonomy(self.name, self.version, (*self.causes, *new.values()), self.credit, (*self.added, *new))


def cause_name(text: str) -> str:
    """Such as `flaky_test` for "Flaky test". Raises ValueError for what could not be typed in a filter."""
    name = _spelling(text)
    if not _NAME.fullmatch(name) or name == "none":
        raise ValueError(
            f"{text!r} is not a valid cause name. Use up to 64 letters, digits and underscores, and not 'none'"
        )
    return name


def extended(taxonomy: Taxonomy, events: Iterable[Event]) -> Taxonomy:
    """With the causes that anyone has added to it."""
    added = [event for event in events if isinstance(event, CauseAdded) and event.taxonomy == taxonomy.name]
    added.sort(key=lambda event: (event.time or 0, event.cause.name, event.cause.description))
    return taxonomy.with_causes(event.cause for event in added)


def in_use(events: Iterable[Event]) -> list[Taxonomy]:
    """The built-in taxonomies and a store's own. The one most lately labelled with comes first, else the default."""
    known = {taxonomy.tag: taxonomy for taxonomy in BUILT_IN.values()}
    last_used: dict[str, float] = {}
    stored, additions = [], []
    for event in events:
        if isinstance(event, TaxonomyUsed):
            stored.append(event)
        elif isinstance(event, CauseAdded):
            additions.append(event)
        elif isinstance(event, Label):
            tag = event.taxonomy.partition("+")[0]
            last_used[tag] = max(last_used.get(tag, 0), event.time or 0)
    for used in sorted(stored, key=lambda used: (used.time or 0, repr(used))):
        taxonomy = Taxonomy(used.name, used.version, used.causes, used.credit)
        known[taxonomy.tag] = taxonomy
    ranked = sorted(known, key=lambda tag: (-last_used.get(tag, 0), tag != DEFAULT.tag, tag))
    return [extended(known[tag], additions) for tag in ranked]


def _spelling(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", normalize("NFKC", text).strip().lower())


def _causes(**descriptions: str) -> tuple[Cause, ...]:
    return tuple(Cause(name, description) for name, description in descriptions.items())


DEFAULT = Taxonomy(
    "default",
    "1",
    _causes(
        goal_misunderstanding="It worked on something other than what was asked, or missed a requirement.",
        retrieval="It did not find, or did not read, the code or facts that it needed.",
        parameters="It chose a fitting tool, but gave it wrong arguments.",
        execution="It knew what to do, but the edit, command or reasoning was wrong.",
        verification="It did not check its work, checked the wrong thing, or misread the result.",
        environment="A tool, dependency, service or limit outside its control stopped it.",
        task_defect="The task or its grader is wrong.",
        cannot_tell="The log does not show why it failed.",
    ),
)

MAST = Taxonomy(
    "mast",
    "1",
    _causes(
        disobey_task_specification="1.1 It broke a rule or requirement that the task set.",
        disobey_role_specification="1.2 An agent acted outside the role that it was given.",
        step_repetition="1.3 Finished work was done again for no reason.",
        loss_of_conversation_history="1.4 It forgot recent exchanges and went on from an older state.",
        unaware_of_termination_conditions="1.5 It did not know when to stop.",
        conversation_reset="2.1 The conversation restarted, and its progress was thrown away.",
        fail_to_ask_for_clarification="2.2 It guessed where it should have asked.",
        task_derailment="2.3 The work drifted to something other than the goal.",
        information_withholding="2.4 An agent kept to itself what another needed to know.",
        ignored_other_agents_input="2.5 What another agent said was ignored.",
        reasoning_action_mismatch="2.6 It reasoned one way and acted another.",
        premature_termination="3.1 It stopped before the work was done.",
        no_or_incomplete_verification="3.2 The result was checked in part, or not at all.",
        incorrect_verification="3.3 The result was checked, but the check reached the wrong answer.",
    ),
    credit='The 14 modes of Cemri et al., "Why Do Multi-Agent LLM Systems Fail?" (2025, arXiv:2503.13657).',
)

BUILT_IN = {taxonomy.name: taxonomy for taxonomy in (DEFAULT, MAST)}
