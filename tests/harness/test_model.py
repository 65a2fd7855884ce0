import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness.tasking import SOLUTION, run, shipping
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial

KEY = "a-key-of-no-known-shape"


def calling(name, arguments="{}", **usage):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, **usage}
    return 200, {"choices": [{"message": {"content": None, "tool_calls": [call]}}], "usage": usage}


FIX = calling("write_file", json.dumps({"path": "pricing.py", "content": SOLUTION}))
CHECK, CLAIM = calling("run_checks", ""), calling("claim", {"text": "Fixed."})


@pytest.fixture
def play(db, tmp_path, monkeypatch):
    """Runs one trial against a server that gives the scripted replies. Returns its row, state and requests."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    script, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append({**request, "key": self.headers["authorization"]})
            status, body = script.pop(0)
            self.send_response(status)
            self.send_header("retry-after", "0")
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *words):
            pass

    def play(replies, **setup):
        script.extend(replies)
        [row] = run(db, shipping(tmp_path / "task"), model="m", endpoint=play.endpoint, **setup)
        with Database(db) as database:
            return row, load_trial(database, row.trial), requests

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        play.endpoint, play.script = f"http://127.0.0.1:{server.server_port}", script
        yield play
        server.shutdown()


def test_the_loop_survives_failures_and_malformed_calls_and_counts_their_cost(play, db):
    replies = [
        (429, {"error": f"slow down, {KEY}"}),
        (200, {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 0}}),
        calling("write_file", '{"path": "pricing.py", '),
        calling("fly"),
        calling("write_file", '{"path": "checks.py", "content": ""}'),
        (200, "<html>"),
        FIX,
        CHECK,
        CLAIM,
    ]
    row, trial, requests = play(replies, price_in=1, price_out=10, settings={"temperature": 0, "seed": 7})
    assert (row.status, row.outcome, row.steps, row.violations) == ("success", "pass", 6, ())
    assert (row.tokens_in, row.tokens_out, row.cost_usd) == (7000, 600, pytest.approx(0.013))
    assert [call.result.status for call in trial.calls] == ["error", "error", "refused", "ok", "ok"]
    assert sum(notice.topic == "retry" for notice in trial.notices) == 3
    assert (requests[0]["key"], requests[0]["temperature"], trial.started.seed) == (f"Bearer {KEY}", 0, 7)
    asked, answered = requests[3]["messages"][-2:]
    assert asked["tool_calls"][0]["id"] == answered["tool_call_id"]
    assert "not valid JSON" in answered["content"]
    assert "grade" not in json.dumps(requests)
    assert KEY.encode() not in db.read_bytes()


def test_a_refused_request_is_not_retried(play):
    row, trial, requests = play([(401, {"error": "wrong key"})])
    assert (row.status, row.outcome, len(requests), row.retries) == ("error", "fail", 1, 0)
    assert "HTTP 401" in trial.ended.detail


def test_the_gate_hands_a_rejected_claim_back(play):
    row, _, requests = play([FIX, CLAIM, CHECK, CLAIM], gate=True)
    assert (row.status, row.steps, row.cost_usd) == ("success", 4, None)
    assert "not accepted" in requests[2]["messages"][-1]["content"]


def test_the_cost_budget_stops_the_loop_and_a_reply_without_usage_is_not_free(play):
    unpriced = (200, {"choices": calling("list_files")[1]["choices"]})
    row, _, requests = play([unpriced, *[calling("list_files", cost=0.5)] * 3], budget={"max_cost_usd": 1})
    assert (row.status, row.cost_usd, row.cost_partial, len(requests)) == ("budget_exhausted", 1, True, 3)


@pytest.mark.parametrize("off", [False, True])
def test_the_models_code_never_sees_the_key(play, db, monkeypatch, off):
    monkeypatch.setenv("A_COPY", f"Bearer {KEY}")
    # Reversed, so that masking cannot hide a leak.
    code = "import glob, os\nprint('LOOKED', str(os.environ)[::-1])\n"
    code += "" if off else "for name in glob.glob('/proc/*/environ'): print(open(name).read()[::-1])\n"
    writing = calling("write_file", json.dumps({"path": "pricing.py", "content": code + SOLUTION}))
    row, _, requests = play([writing, CHECK, CLAIM], off=off)
    with Database(db) as database:
        graded = load_trial(database, row.trial).text(load_attachments(database, row.trial).grade.output)
    for output in (requests[-1]["messages"][-1]["content"], graded):
        assert "LOOKED" in output and KEY[::-1] not in output


def test_a_fork_gives_the_model_its_conversation_up_to_the_step(play, cli, db, tmp_path):
    row, _, requests = play([CHECK, FIX, calling("write_file", '{"path": "pricing.py", "content": ""}'), CLAIM])
    play.script.extend([calling("read_file", '{"path": "./pricing.py"}'), CHECK, CLAIM])
    options = ["--message", "Test it.", "--task", tmp_path / "task", "--model", "m", "--endpoint", play.endpoint]
    [fork] = json.loads(cli("fork", db, row.trial, "--step", 2, *options, "--json").stdout)
    assert (row.outcome, fork["outcome"], fork["verdict"]) == ("fail", "pass", "supported")

    with Database(db) as database:
        old_folder = load_trial(database, row.trial).started.workspace
    assert old_folder not in json.dumps(requests[4])
    assert "def shipping_fee" in requests[5]["messages"][-1]["content"]

    def essence(message):
        calls = [call["function"] for call in message.get("tool_calls", ())]
        content = message["content"] and message["content"].replace(old_folder, ".")
        return message["role"], content, [(call["name"], json.loads(call["arguments"])) for call in calls]

    assert list(map(essence, requests[4]["messages"])) == [
        *map(essence, requests[2]["messages"]),
        ("user", "Test it.", []),
    ]
