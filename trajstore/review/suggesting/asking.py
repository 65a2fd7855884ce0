"""Asks a model about one trial at a time, and stores each answer as it comes."""

import re
import time
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.review.suggesting.model_answers import Unusable, answer_format, read_answer
from trajstore.review.suggesting.prompt import ShownTrial, instructions, record
from trajstore.store.database import Database
from trajstore.store.reading import Blobs, fold_events, read_stream, read_streams
from trajstore.store.streams import SUGGESTION, side_stream
from trajstore_replay.labels.taxonomy import Taxonomy
from trajstore_replay.log.attachments import attachments
from trajstore_replay.model.trial import TrialView
from trajstore_replay.text.secrets import Masker
from trajstore_schemas.base import Usage
from trajstore_schemas.codec import Event, UnknownEvent
from trajstore_schemas.events import Notice

if TYPE_CHECKING:
    from trajstore.endpoint.client import ChatClient

# Code and logs take more tokens than prose does.
BYTES_PER_TOKEN = 3
_ANSWER_TOKENS = 1000
_LEAST_ROOM = 1500
_TOO_LONG = re.compile(r"(?i)context|too (?:long|large|many tokens)|token limit|exceeds?\b.{0,60}\b(?:token|length)")
# No other trial would fare better.
_HOPELESS = (401, 402, 403, 404, 405)


class Asked(NamedTuple):
    trial: str
    # "dropped": the answer was of no use. "failed": there was none. "refused": nor will there be any.
    result: Literal["suggested", "abstained", "dropped", "failed", "refused"]
    problem: str = ""
    # Of each request that was paid for.
    spent: Sequence[Usage] = ()
    shortened: bool = False


class Asker:
    """Safe for threads. What it learns of the endpoint's limits holds for later trials."""

    def __init__(self, database: Database, model: str, taxonomy: Taxonomy, masker: Masker, context: int) -> None:
        self._database, self._model, self._taxonomy, self._masker = database, model, taxonomy, masker
        self._instructions = masker.text(instructions(taxonomy))[0]
        self._room = (context - _ANSWER_TOKENS) * BYTES_PER_TOKEN - len(self._instructions.encode())
        self._structured = True
        if self._room < _LEAST_ROOM:
            least = context + (_LEAST_ROOM - self._room) // BYTES_PER_TOKEN + 1
            raise TrajstoreError(f"--context {context} leaves no room for a trial. Give at least {least}.")

    def has_answered(self, trial_id: str) -> bool:
        found = attachments(read_streams(self._database, f"{trial_id}/{SUGGESTION}-")).suggestions.get(self._model)
        return found is not None and found.taxonomy.partition("+")[0] == self._taxonomy.tag.partition("+")[0]

    def messages(self, trial_id: str) -> list[dict[str, str]]:
        """What would be sent."""
        return self._messages(record(self._masked(trial_id), self._room))

    def ask(self, client: "ChatClient", trial_id: str) -> Asked:
        from trajstore.endpoint.client import NoAnswer

        spent: list[Usage] = []
        try:
            trial = self._masked(trial_id)
            reply, shown = self._reply(client, trial, spent)
            suggested = read_answer(self._masker.text(reply)[0], trial, self._model, self._taxonomy)
        except Unusable as error:
            return Asked(trial_id, "dropped", str(error), spent)
        except (NoAnswer, DamagedStoreError) as error:
            hopeless = isinstance(error, NoAnswer) and (error.status in _HOPELESS or error.unreachable)
            return Asked(trial_id, "refused" if hopeless else "failed", self._masker.text(str(error))[0], spent)
        suggested = replace(suggested, shortened=shown.shortened, usage=spent[-1], time=time.time())
        self._database.append(side_stream(trial_id, SUGGESTION), [suggested])
        return Asked(trial_id, "suggested" if suggested.cause else "abstained", "", spent, shown.shortened)

    def _reply(self, client: "ChatClient", trial: TrialView, spent: list[Usage]) -> tuple[str, ShownTrial]:
        from trajstore.endpoint.client import NoAnswer

        def paid_for(failure: Notice) -> None:
            if failure.usage:
                spent.append(failure.usage)

        room, structured = self._room, self._structured
        while True:
            shown = record(trial, room)
            fields = {"response_format": answer_format(self._taxonomy)} if structured else {}
            try:
                answer, usage = client.ask(self._messages(shown), paid_for, **fields)
            except NoAnswer as error:
                half = min(room, len(shown.text.encode())) // 2
                too_long = error.status == 413 or (error.status in (400, 422, 500) and _TOO_LONG.search(str(error)))
                if too_long and half >= _LEAST_ROOM:
                    room = half
                elif error.status in (400, 422) and structured and not too_long:
                    # Not every server takes a schema for the answer.
                    structured = False
                else:
                    raise
            else:
                self._room, self._structured = min(room, self._room), structured and self._structured
                spent.append(usage)
                return answer.text, shown

    def _messages(self, shown: ShownTrial) -> list[dict[str, str]]:
        data = self._masker.text(shown.text)[0]
        return [{"role": "system", "content": self._instructions}, {"role": "user", "content": data}]

    def _masked(self, trial_id: str) -> TrialView:
        """Masked before anything is shortened, since a token that was cut in two would no longer be recognised."""
        blobs = Blobs(self._database)

        def masked(events: list[Event]) -> list[Event]:
            return [event if isinstance(event, UnknownEvent) else self._masker.event(event)[0] for event in events]

        state = fold_events(trial_id, masked(read_stream(self._database, trial_id)), blobs)
        state.read_blob = cache(lambda digest: self._masker.content(blobs(digest))[0])
        attached = attachments(masked(read_streams(self._database, f"{trial_id}/")))
        return TrialView(trial_id, lambda: state, lambda: attached)
