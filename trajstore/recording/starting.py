"""Starting a live trial under its project's settings."""

import os
import time
from collections.abc import Sequence

from msgspec.structs import replace

from trajstore.base.errors import bad_input
from trajstore.recording.environment import this_environment
from trajstore.recording.recorder import Recorder, start_of
from trajstore.recording.secret_values import secret_patterns
from trajstore.store.database import Database
from trajstore.store.streams import random_id
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.events import Started


def make_masker(mask: bool, patterns: Sequence[str] = ()) -> Masker | None:
    with bad_input():
        return Masker(patterns) if mask else None


def project_masker(workspace: str | None, mask: bool = True, patterns: Sequence[str] = ()) -> Masker | None:
    """Patterns are read anew by each process and never stored, since they may spell out the secret."""
    if workspace is None or not mask:
        return make_masker(mask, patterns)
    from trajstore.project.settings import find_settings

    return make_masker(mask, [*patterns, *find_settings(workspace).mask_patterns])


def start_trial(
    database: Database,
    started: Started,
    *,
    mask: bool = True,
    patterns: Sequence[str] = (),
    remember: bool = False,
    trial_id: str | None = None,
) -> Recorder:
    """Adds the time, the environment and the workspace's settings. Checks named in `started` outrank the project's."""
    policy = started.policy
    if started.workspace is not None:
        from trajstore.project.settings import find_settings

        project = find_settings(started.workspace).policy
        policy = replace(
            policy,
            checks=policy.checks or project.checks,
            check_commands=project.check_commands + policy.check_commands,
            ignore=project.ignore + policy.ignore,
        )
    started = replace(started, policy=policy, environment=this_environment(), time=time.time())
    masker = project_masker(started.workspace, mask, patterns)
    return Recorder.start(database, trial_id or random_id(), started, masker, remember=remember)


def join_trial(database: Database, trial_id: str, *, mask: bool = True, patterns: Sequence[str] = ()) -> Recorder:
    started = start_of(database, trial_id)
    if started.source == "run":
        patterns = [*patterns, *secret_patterns(os.environ)]
    return Recorder(database, trial_id, started, project_masker(started.workspace, mask, patterns), remember=True)
