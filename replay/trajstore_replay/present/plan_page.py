"""What repeated attempts would give at a known success rate."""

from trajstore_replay.metrics.plan import build_plan
from trajstore_replay.metrics.report import usual_ks
from trajstore_replay.present.page import Page, Table, bar, chance, page, row
from trajstore_replay.text.display import counted
from trajstore_schemas.report import Plan


def plan_page(plan: Plan) -> Page:
    plans = [build_plan(plan.p, k) for k in usual_ks(plan.k)]
    rows = [row(each.k, chance(each.pass_at_k), chance(each.pass_hat_k), bar=bar(each.pass_hat_k)) for each in plans]
    lead = (
        f"With p = {plan.p:g} and {counted(plan.k, 'attempt')}: at least one succeeds {chance(plan.pass_at_k)} "
        f"(pass@{plan.k}), all succeed {chance(plan.pass_hat_k)} (pass^{plan.k})."
    )
    return page("Plan", [lead], [], [Table("By attempts", ("k", "pass@k", "pass^k"), rows, names=0, note=plan.caveat)])
