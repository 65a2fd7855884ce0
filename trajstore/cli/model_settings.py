"""The `--set KEY=VALUE` of the commands that ask a model."""

import json

from trajstore.base.errors import TrajstoreError


def model_setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise TrajstoreError(f"--set {text}: write it as KEY=VALUE.")
    try:
        return key, json.loads(value, parse_constant=str)
    except ValueError:
        return key, value
