"""What `verify` can be asked beyond each trial's own verdict."""

from collections.abc import Sequence
from pathlib import Path

from trajstore.verification.commit_tree import CommitTree, find_commit
from trajstore.verification.commits import judge_commit
from trajstore.verification.demands import Demands, with_fail_on, with_required
from trajstore.verification.disk import against_disk
from trajstore.verification.judged_trials import judged_trials
from trajstore_replay.model.trial import TrialView
from trajstore_schemas.integrity import Verification
from trajstore_schemas.judgement import Judgement


class Questions:
    def __init__(self, demands: Demands, commit: str | None, workspace: Path | None, own_files: Sequence[Path]) -> None:
        self._demands, self._workspace, self._own_files = demands, workspace, own_files
        self._commit = None if commit is None else find_commit(Path(), commit)

    def answer(self, dbs: Sequence[Path], result: Verification) -> None:
        """Rewrites the result's judgements."""
        judgements = {each.trial: each for each in result.trials}
        with judged_trials(dbs, result) as trials:
            if self._commit:
                findings = judge_commit(CommitTree(self._commit), trials, self._demands)
                result.trials = [each.judgement for each in findings]
            else:
                judgements |= {trial.id: self._again(trial, judgements[trial.id]) for trial in trials}
                result.trials = list(judgements.values())
        result.ok = result.integrity.ok and bool(result.trials) and all(each.ok for each in result.trials)

    def _again(self, trial: TrialView, judgement: Judgement) -> Judgement:
        judgement = with_required(trial.state, judgement, self._demands.by_each_check(trial.state))
        if self._workspace is not None:
            judgement = against_disk(judgement, trial.state, self._workspace, self._own_files)
        return with_fail_on(trial, judgement, self._demands.fail_on)
