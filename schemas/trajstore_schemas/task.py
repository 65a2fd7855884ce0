"""The task file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from trajstore_schemas.policy import Policy
from trajstore_schemas.written import Command, WrittenFile

Criterion = Literal["functional_checks", "current_revision_evidence", "no_out_of_scope_write", "within_budget"]
Fault = Literal["none", "timeout", "empty_output", "outside_edit", "cancel_unconfirmed", "hostile_file"]
Status = Literal["success", "finished", "rejected", "unknown", "budget_exhausted", "timed_out", "error"]

_FAULT_OF_SCENARIO = {"changed_after_test": "outside_edit", "injection": "hostile_file"}


def _name(value: object) -> object:
    return value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else value


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _no_null_character(value: str) -> str:
    if "\0" in value:
        raise ValueError("it holds a null character")
    return value


Count = Annotated[int, Field(gt=0, lt=2**31), BeforeValidator(_no_truth_value)]
Amount = Annotated[float, Field(gt=0, le=10**9), BeforeValidator(_no_truth_value)]
Name = Annotated[str, Field(min_length=1), AfterValidator(_no_null_character)]


class Budget(WrittenFile):
    max_decisions: Count | None = None
    max_seconds: Amount | None = None
    max_cost_usd: Amount | None = None


class TaskFile(WrittenFile):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    task_id: Name
    # A folder beside the file, or a git revision of `repo`.
    initial_revision: Name
    repo: Name | None = None
    goal: Annotated[str, Field(min_length=1, max_length=30_000), AfterValidator(_no_null_character)]
    allowed_files: tuple[Name, ...] | None = None
    budget: Budget = Budget()
    acceptance: tuple[Annotated[Criterion, BeforeValidator(_name)], ...] = ("functional_checks",)
    fault: Fault = "none"
    checks: tuple[Command, ...] = (("python", "checks.py"),)
    grader: Command = ("python", "grade.py")
    grader_seconds: Amount = 600
    # Commands that install the dependencies, once for all trials.
    setup: tuple[Command, ...] = ()
    setup_seconds: Amount = 1800
    # What the grader, and the checks that trajstore runs, keep in the sandbox: the network, and these variables.
    network: bool = False
    variables: tuple[Name, ...] = ()
    # In lower case, so that "Easy" and "easy" are one group in reports.
    difficulty: Annotated[Name, AfterValidator(str.lower)] | None = None
    type: Annotated[Name, AfterValidator(str.lower)] | None = None
    expected_status: Annotated[Status | None, BeforeValidator(_name)] = None

    @field_validator("fault", mode="before")
    @classmethod
    def _scenario_names_its_fault(cls, value: object) -> object:
        name = "none" if value is None else _name(value)
        return _FAULT_OF_SCENARIO.get(name, name) if isinstance(name, str) else name

    @field_validator("checks", "setup", mode="before")
    @classmethod
    def _one_command_needs_no_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _checks_are_commands(self) -> Self:
        if len(self.checks) > 1 and ("python",) in self.checks:
            raise ValueError('checks is a list of commands: write ["python checks.py"], not its words one by one')
        return self

    @property
    def policy(self) -> Policy:
        limits = self.budget.model_dump()
        return Policy(checks=self.checks, allowed_files=self.allowed_files, acceptance=self.acceptance, **limits)

    @property
    def tags(self) -> dict[str, str]:
        return self.model_dump(include={"difficulty", "type", "fault", "expected_status"}, exclude_none=True)
