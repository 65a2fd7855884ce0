"""What a trial's side streams add to its judgement."""

from msgspec.structs import replace

from trajstore_replay.log.attachments import Attachments
from trajstore_replay.text.display import brief
from trajstore_schemas.judgement import Judgement

_NOTE = "passes_without_change"


def with_attachments(judgement: Judgement, attached: Attachments) -> Judgement:
    """The task's name from its import, and the finding of the latest control on the deciding check."""
    judgement = replace(judgement, task=attached.task or judgement.task)
    findings = [
        rerun.passes_without_change
        for rerun in attached.reruns
        if rerun.step == judgement.evidence_step and rerun.passes_without_change is not None
    ]
    if findings[-1:] != [True]:
        return judgement
    sentence = f"{brief(judgement.check or 'the check')} also passes with the agent's change taken out"
    return replace(judgement, notes=(*judgement.notes, _NOTE), details=judgement.details | {_NOTE: sentence})
