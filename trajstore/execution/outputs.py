"""Keeps secrets that a command prints out of the store."""

import os

from trajstore.execution.sandbox import Sandbox
from trajstore.recording.secret_values import secret_patterns
from trajstore.recording.starting import project_masker
from trajstore_replay.log.state import TrialState
from trajstore_replay.text.secrets import Masker


def output_masker(trial: TrialState, sandbox: Sandbox) -> Masker:
    """Known kinds of secret, the project's patterns, and the secret values among the variables that commands see."""
    variables = sandbox.variables if sandbox.kind == "bubblewrap" else {**os.environ, **sandbox.variables}
    return project_masker(trial.started.workspace, patterns=secret_patterns(variables)) or Masker()
