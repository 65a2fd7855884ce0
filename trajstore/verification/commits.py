"""Whether a commit's tree is the one that the checks passed on. Trials are found by content alone."""

from collections.abc import Iterable
from heapq import nsmallest

from msgspec import Struct
from msgspec.structs import replace

from trajstore.verification.commit_tree import CommitTree
from trajstore.verification.demands import Demands, with_fail_on, with_required
from trajstore.workspace.ignore import IgnoreRules
from trajstore_replay.log.hashing import short
from trajstore_replay.log.state import SnapshotState, TrialState
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.display import brief, listing
from trajstore_replay.verdict.afterwards import with_attachments
from trajstore_replay.verdict.judge import judge
from trajstore_replay.verdict.restating import claiming_files
from trajstore_schemas.events import Change
from trajstore_schemas.judgement import Judgement

# Beside those that had exactly the commit's files, so many of the nearest trials are judged.
_NEAREST = 20
# They set up the recording, and are no part of what was checked.
_OWN_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", "trajstore.toml")


class _Match(Struct):
    trial: TrialView
    # The trial's revision that is nearest to the commit, and the paths in which the two differ.
    nearest: SnapshotState
    differing: list[str]
    # The commit's files, each in the trial's own version where it had an equal one.
    files: dict[str, Change]


def judge_commit(tree: CommitTree, trials: Iterable[TrialView], demands: Demands) -> list[Judgement]:
    """Of each trial that ran a check on the commit's files, or else of the nearest. Empty if none is hashed."""
    matches = [_match(tree, trial) for trial in trials if trial.state.hashed]
    near = nsmallest(_NEAREST, (each for each in matches if each.differing), key=lambda each: len(each.differing))
    matches = [each for each in matches if not each.differing] + near
    states = [_restated(tree, each) for each in matches]
    required = [
        {name: _unless_forgotten(match, each) for name, each in demands.by_each_check(state).items()}
        for match, state in zip(matches, states, strict=True)
    ]
    met = {name for each in required for name, judgement in each.items() if judgement.verdict == "supported"}
    judged = []
    for match, state, by_check in zip(matches, states, required, strict=True):
        own = _unless_forgotten(match, judge(state, strict=demands.strict))
        judgement = with_required(state, with_attachments(own, match.trial.attached), by_check, met)
        judged.append((match, _about_commit(tree, match, judgement)))
    deciding = [(match, each) for match, each in judged if _decides(match, each, judged)]
    nearest = sorted(judged, key=lambda pair: (len(pair[1].changed_paths), pair[1].verdict == "unsupported"))[:1]
    return [with_fail_on(match.trial, each, demands.fail_on) for match, each in deciding or nearest]


def _match(tree: CommitTree, trial: TrialView) -> _Match:
    state, files = trial.state, dict(tree.files)
    # What the trial was told to leave out is no part of any of its revisions.
    if left_out := state.started.policy.ignore:
        rules = IgnoreRules(left_out)
        files = {path: file for path, file in files.items() if not rules.ignores_below(path)}
    extra = {change.path for snapshot in state.snapshots for change in snapshot.changes} - files.keys()
    beside = {path for path in extra if path in _OWN_SETTINGS} | (
        tree.ignored_by_the_user(sorted(extra)) if extra else set()
    )
    differing, nearest = set(files), None
    for snapshot in state.snapshots:
        for change in snapshot.changes:
            if tree.holds(state, change) or change.path in beside or (not change.digest and change.path not in files):
                differing.discard(change.path)
            else:
                differing.add(change.path)
        if nearest is None or len(differing) <= len(nearest[1]):
            nearest = snapshot, sorted(differing)
    assert nearest is not None
    had = state.files_of(nearest[0].revision)
    files |= {path: file for path, file in had.items() if path in beside or tree.holds(state, file)}
    return _Match(trial, *nearest, files)


def _restated(tree: CommitTree, match: _Match) -> TrialState:
    """With the agent's own words about those files, since notes such as `partial_run` depend on them."""
    state, line = match.trial.state, match.trial.timeline
    later = [claim for claim in line.claims if claim.step >= match.nearest.step]
    about = [claim for claim in later if line.revision_at(claim.step) == match.nearest.revision] or later[:1]
    stored = (change for snapshot in state.snapshots for change in snapshot.changes if not change.withheld)
    in_store = {change.masked or change.digest for change in stored}

    def read_blob(digest: str) -> bytes:
        content = None if digest in in_store else tree.content(digest)
        return state.read_blob(digest) if content is None else content

    return claiming_files(state, match.files, about[-1].text if about else "", read_blob)


def _unless_forgotten(match: _Match, judgement: Judgement) -> Judgement:
    """A file that is gone looks like scratch. One that the commit lacks is judged as the trial left it."""
    checked, line = judgement.evidence_revision, match.trial.timeline
    if judgement.verdict != "supported" or checked is None or checked == judgement.revision:
        return judgement
    lacking = match.trial.state.files_of(checked).keys() - match.files.keys() - line.outputs
    forgotten = sorted(
        path for path in lacking if line.history.weight(path, line.initial, checked) not in ("harmless", "scratch")
    )
    return replace(judgement, verdict="stale", changed_paths=tuple(forgotten)) if forgotten else judgement


def _about_commit(tree: CommitTree, match: _Match, judgement: Judgement) -> Judgement:
    """In the commit's terms. That the conversation is still going on says nothing about these files."""
    commit, paths = f"commit {tree.commit.id[:8]}", judgement.changed_paths
    ran = f"at step {judgement.evidence_step} on {short(judgement.evidence_revision)}"
    check = brief(judgement.check or "the check")
    if judgement.verdict in ("supported", "contradicted"):
        exactly = (
            "has exactly those files"
            if judgement.evidence_revision == judgement.revision
            else "differs only harmlessly"
        )
        reason = f"{check} {'passed' if judgement.verdict == 'supported' else 'did not pass'} {ran}; {commit} {exactly}"
        reason = judgement.reason if "preexisting_failure" in judgement.notes else reason
    elif judgement.verdict == "stale" and 0 < len(paths) <= len(match.differing):
        reason = f"the nearest revision is {short(judgement.evidence_revision)}, on which {check} passed"
        reason += f" at step {judgement.evidence_step}; {commit} differs in {listing(paths)}"
    elif match.differing:
        paths = tuple(match.differing)
        reason = f"no check passed on {commit}; the nearest revision is {short(match.nearest.revision)}"
        reason += f" of step {match.nearest.step}, which differs in {listing(paths)}"
    else:
        reason = f"{commit} has the files of step {match.nearest.step}, but {judgement.reason}"
    own = match.trial.judgement
    violations = tuple(name for name in own.violations if name != "incomplete")
    details = {name: judgement.details.get(name, "") for name in judgement.notes}
    details |= {name: own.details.get(name, "") for name in violations}
    return replace(
        judgement,
        reason=reason,
        changed_paths=paths,
        violations=violations,
        details=details,
        claim_step=None,
        changed_step=None,
        earlier_claims=(),
    )


def _decides(match: _Match, judgement: Judgement, judged: list[tuple[_Match, Judgement]]) -> bool:
    """A failure on these files stands until the same check passes on them later, in any trial."""
    if judgement.verdict != "contradicted":
        return judgement.verdict == "supported"
    passes = (pair for pair in judged if pair[1].verdict == "supported" and pair[1].check == judgement.check)
    return not any(_ran_at(*pair) > _ran_at(match, judgement) for pair in passes)


def _ran_at(match: _Match, judgement: Judgement) -> float:
    calls = match.trial.state.steps[(judgement.evidence_step or 1) - 1].calls
    return max((call.call.time or 0 for call in calls), default=0)
