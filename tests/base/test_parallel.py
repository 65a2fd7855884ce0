import os
import signal
import socket

import pytest
from distributed import LocalCluster

from benchmarks.scale import write_small_logs
from tests.building import tamper
from trajstore.base import parallel
from trajstore.base.errors import TrajstoreError
from trajstore.base.parallel import workers
from trajstore.importing.pipeline import import_logs
from trajstore.store.database import Database
from trajstore.verification.stores import verify_stores


@pytest.fixture
def logs(tmp_path):
    write_small_logs(tmp_path / "logs", 200)
    return tmp_path / "logs"


def imported(db, logs, pool=None, progress=lambda done, total: None):
    with Database(db, create=True) as database:
        import_logs(database, [logs], workers=pool, progress=progress)
        return database.query("SELECT stream, seq, hash FROM events WHERE instr(stream, '/') = 0 ORDER BY rowid")


def test_processes_give_the_serial_results_damage_included(logs, db, tmp_path):
    serial = imported(tmp_path / "serial.db", logs)
    with workers(jobs=2) as pool:
        assert imported(db, logs, pool) == serial
        tamper(db, "DELETE FROM events WHERE stream = ? AND seq = 2", serial[500][0])
        result = verify_stores([db], workers=pool)
    assert result == verify_stores([db]) and len(result.integrity.problems) == 1


def test_a_malformed_address_is_a_clear_error(cli, db):
    done = cli("verify", db, "--cluster", "nonsense://")
    assert done.returncode == 2 and "Check the address" in done.stderr


def test_a_dead_process_is_a_clear_error():
    with pytest.raises(TrajstoreError, match="worker process died"), workers(jobs=2) as pool:
        list(pool.map(os._exit, [1]))


def test_a_cluster_that_loses_a_worker_midway_gives_the_serial_results(logs, db, tmp_path):
    serial = imported(tmp_path / "serial.db", logs)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster:
        # The first dies in the import and the second in the verification. Each nanny starts another.
        doomed, killed = [nanny.pid for nanny in cluster.workers.values()], []

        def killing(victim):
            def progress(done, total):
                if victim not in killed and total / 4 < done < total / 2:
                    os.kill(victim, signal.SIGKILL)
                    killed.append(victim)

            return progress

        with workers(cluster=cluster.scheduler_address) as pool:
            assert imported(db, logs, pool, killing(doomed[0])) == serial
            result = verify_stores([db, tmp_path / "serial.db"], workers=pool, progress=killing(doomed[1]))
    assert killed == doomed
    assert result == verify_stores([db, tmp_path / "serial.db"]) and len(result.trials) == 200


def test_an_address_without_a_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(parallel, "_CLUSTER_WAIT_SECONDS", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(TrajstoreError, match="no Dask scheduler"), workers(cluster=address):
            pass
