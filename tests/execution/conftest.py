import json
import signal

import pytest
from click.testing import CliRunner

from trajstore.cli.main import cli as command_line


@pytest.fixture
def call(db):
    """Runs a command on the test's store, in this process. With --json, `.data` holds what it printed."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def run(command, *args, **options):
        done = CliRunner().invoke(command_line, [command, str(db), *map(str, args)], catch_exceptions=False, **options)
        done.data = json.loads(done.stdout) if "--json" in args and done.stdout else None
        return done

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def imported(call, tmp_path):
    """Imports a log, given as a document or as a list of lines, and returns its trial's id."""
    seen = set()

    def run(log):
        lines = isinstance(log, list)
        file = tmp_path / f"log-{len(seen)}.json{'l' * lines}"
        file.write_text("\n".join(map(json.dumps, log)) if lines else json.dumps(log))
        assert call("import", file).exit_code == 0
        (new,) = {row["trial"] for row in call("ls", "--json").data if row["source"] != "replay"} - seen
        seen.add(new)
        return new

    return run
