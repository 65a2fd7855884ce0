"""What repeated attempts would give at a known success rate."""

from trajstore_replay.metrics.report import tidy
from trajstore_schemas.report import Plan

_CAVEAT = (
    "This assumes independent attempts with the same p on every task. Real tasks differ in difficulty, so measured "
    "pass@k is usually lower and pass^k higher; `trajstore report` estimates both task by task."
)


def build_plan(p: float, k: int) -> Plan:
    return Plan(p, k, tidy(1 - (1 - p) ** k) or 0.0, tidy(p**k) or 0.0, _CAVEAT)
