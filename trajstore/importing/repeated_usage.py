"""The part of a trial's usage that another counts, as when a resumed or forked session repeats its history."""

from msgspec.structs import replace

from trajstore.formats.builder.values import total_usage
from trajstore.importing.identity import Identifier
from trajstore.importing.inventory import Inventory
from trajstore.importing.lineage import reply_key
from trajstore.importing.preparing import PreparedTrial
from trajstore.store.database import Database
from trajstore.store.reading import read_stream
from trajstore_schemas.base import Usage
from trajstore_schemas.events import Decision, Ended


class RepeatedUsage:
    def __init__(self, database: Database, ledger: Inventory) -> None:
        self._database = database
        self._ledger = ledger
        self._identifier = Identifier(database, ledger)

    def counted_elsewhere(self, trial: PreparedTrial, superseded: tuple[str, ...]) -> Usage | None:
        if not trial.replies:
            return None
        ledger = self._ledger
        owners = {key: ledger.reply_owners.setdefault(key, trial.id) for key in trial.replies}
        others = {
            key: other
            for key, owner in owners.items()
            if owner != trial.id and (other := ledger.current(ledger.trials[owner])).id not in superseded
        }
        if trial.last_reply not in others or trial.usage is None:
            repeated = total_usage(trial.replies[key] for key in others)
            if repeated is None or repeated.cost_usd is not None:
                return repeated
            return replace(repeated, cost_usd=self._inherited_cost(trial, {other.id for other in others.values()}))
        # Another trial tells this one to its end, so the totals are repeated too: the cost, only if it has one.
        theirs = self._identifier.ending(others[trial.last_reply]).usage
        return trial.usage if theirs and theirs.cost_usd is not None else replace(trial.usage, cost_usd=None)

    def _inherited_cost(self, trial: PreparedTrial, others: set[str]) -> float | None:
        """A running total of cost includes that of each trial which this one repeats to its end."""
        total, costs = trial.usage and trial.usage.cost_usd, []
        for other in others if total else ():
            *events, ended = read_stream(self._database, other)
            last = next((one for one in reversed(events) if isinstance(one, Decision) and one.parent is None), None)
            cost = ended.usage.cost_usd if isinstance(ended, Ended) and ended.usage else None
            if cost and total and cost <= total and last and reply_key(last.reply or "", last.time) in trial.replies:
                costs.append(cost)
        return max(costs, default=None)
