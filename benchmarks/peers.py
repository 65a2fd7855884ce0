"""The peers, each used as its own documentation shows, with its default settings."""

from pathlib import Path
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from inspect_ai.event import ModelEvent, ToolEvent
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ChatMessageUser, GenerateConfig, ModelOutput
from inspect_ai.tool import ToolCall

from trajstore_replay.log.describe import call_arguments
from trajstore_replay.log.state import TrialState


class Trajectory(Aggregate):
    def __init__(self) -> None:
        self.events: list[dict] = []

    @event("Happened")
    def add(self, facts: dict) -> None:
        self.events.append(facts)


def application(db: Path) -> Application:
    """Like a store, it keeps SQLite in WAL mode with synchronous=FULL."""
    return Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(db)})


def eventsourcing_append(db: Path, trials: list[list[dict]], *, per_event: bool) -> list[UUID]:
    app, ids = application(db), []
    for events in trials:
        trajectory = Trajectory()
        for facts in events:
            trajectory.add(facts)
            if per_event:
                app.save(trajectory)
        if not per_event:
            app.save(trajectory)
        ids.append(trajectory.id)
    app.close()
    return ids


def eventsourcing_replay(db: Path, ids: list[UUID]) -> int:
    app = application(db)
    count = sum(len(app.repository.get(each).events) for each in ids)
    app.close()
    return count


def write_inspect_log(path: Path, trials: list[TrialState]) -> None:
    spec = EvalSpec(
        created="2026-01-01T00:00:00+00:00", task="bench", dataset=EvalDataset(), model="none", config=EvalConfig()
    )
    write_eval_log(EvalLog(status="success", eval=spec, samples=list(map(_sample, trials))), str(path))


def _sample(trial: TrialState) -> EvalSample:
    """Messages, with a model event for each reply and a tool event for each call.

    Inspect also puts the history into each model event. Leaving that out makes its log smaller and faster to read.
    """
    goal = trial.text(trial.started.goal)
    messages, events = [ChatMessageUser(content=goal)], []
    for step in trial.steps:
        calls = [ToolCall(call.call.id, call.call.tool, call_arguments(trial, call)) for call in step.calls]
        messages.append(ChatMessageAssistant(content=trial.text(step.decision.text), tool_calls=calls))
        output = ModelOutput.from_message(messages[-1])
        events.append(
            ModelEvent(model="none", input=[], tools=[], tool_choice="auto", config=GenerateConfig(), output=output)
        )
        for call, state in zip(calls, step.calls, strict=True):
            result = trial.text(state.result.output)
            messages.append(ChatMessageTool(content=result, tool_call_id=call.id))
            events.append(ToolEvent(id=call.id, function=call.function, arguments=call.arguments, result=result))
    return EvalSample(id=trial.id, epoch=1, input=goal, target="", messages=messages, events=events)
