import asyncio
import math
import os

import pytest

import trajstore
from trajstore.base.errors import TrajstoreError
from trajstore.store.database import Database
from trajstore.store.reading import load_trial
from trajstore.workspace.process import run_command


@pytest.fixture
def trial(db, tmp_path):
    (tmp_path / "work").mkdir()
    with trajstore.open(db) as store, store.trial("t", workspace=tmp_path / "work") as trial:
        trial.decision()
        yield trial


def statuses_after_cancelling(db, trial, work, ready):
    async def cancel():
        task = asyncio.create_task(work)
        await asyncio.sleep(0)
        while not ready():
            await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(asyncio.wait_for(cancel(), 120))
    with Database(db) as database:
        return [call.result.status for call in load_trial(database, trial.id).calls]


def test_a_call_cancelled_before_its_block_is_known_not_to_have_run(db, trial):
    async def edit():
        async with trial.tool("edit"):
            await asyncio.sleep(300)

    assert statuses_after_cancelling(db, trial, edit(), lambda: True) == ["cancel_confirmed"]


def test_cancelling_arun_ends_the_command(db, trial, tmp_path):
    pid = tmp_path / "pid"
    work = trial.arun(f"echo $$ > {pid}.draft; mv {pid}.draft {pid}; exec sleep 300")
    assert statuses_after_cancelling(db, trial, work, pid.exists) == ["cancel_confirmed"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


@pytest.mark.parametrize("amount", [{"tokens_in": -5}, {"cost_usd": -0.1}, {"cost_usd": math.nan}])
def test_an_impossible_amount_is_refused(trial, amount):
    with pytest.raises(TrajstoreError, match="0 or more"):
        trial.decision(**amount)


def test_a_missing_folder_is_not_called_a_missing_command(tmp_path):
    assert "no such folder" in run_command(["true"], tmp_path / "gone").output
