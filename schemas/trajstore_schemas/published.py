"""The JSON Schemas that are published in schemas/."""

from typing import Any

import msgspec

from trajstore_schemas.codec import KnownEvent
from trajstore_schemas.custody import Seal
from trajstore_schemas.experiment import ExperimentFile
from trajstore_schemas.integrity import Verification
from trajstore_schemas.settings import SettingsFile
from trajstore_schemas.task import TaskFile
from trajstore_schemas.taxonomy import TaxonomyFile
from trajstore_schemas.trial_row import TrialRow
from trajstore_schemas.written import WrittenFile


def json_schemas() -> dict[str, dict[str, Any]]:
    emitted = {"event": KnownEvent, "seal": Seal, "verify": Verification, "ls": list[TrialRow]}
    written: dict[str, type[WrittenFile]] = {
        "settings": SettingsFile,
        "task": TaskFile,
        "experiment": ExperimentFile,
        "taxonomy": TaxonomyFile,
    }
    schemas = {name: msgspec.json.schema(shape) for name, shape in emitted.items()}
    schemas |= {name: model.model_json_schema() for name, model in written.items()}
    return {name: {"$schema": "https://json-schema.org/draft/2020-12/schema", **body} for name, body in schemas.items()}
