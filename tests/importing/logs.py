"""Small logs for the import tests, and a view of what a store then holds."""

import json

import trajstore
from trajstore.importing.pipeline import import_logs
from trajstore.store import streams
from trajstore.store.database import Database
from trajstore.store.reading import load_attachments, load_trial

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = path.suffix in (".jsonl", ".txt")
    path.write_text("".join(json.dumps(line) + "\n" for line in value) if lines else json.dumps(value, indent=2))
    return path


def mini(*commands, task="a__b-1", status="Submitted", model="small"):
    messages = [{"role": "user", "content": "Fix it."}]
    for command in commands:
        messages.append({"role": "assistant", "content": f"Next.\n```bash\n{command}\n```"})
        messages.append({"role": "user", "content": "<returncode>0</returncode>\n<output>\nfine\n</output>"})
    if status == "Submitted":
        messages.append({"role": "assistant", "content": f"Done.\n```bash\n{SUBMIT}\n```"})
        messages.append({"role": "user", "content": "the diff"})
    info = {"exit_status": status, "config": {"model": {"model_name": model}}}
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": task, "info": info, "messages": messages}


class Transcript(list):
    """The lines of a Claude Code transcript."""

    def __init__(self, session="s1", start=0, **marks):
        self.session, self.start, self.marks = session, start, marks
        self.line("user", "Fix it.")

    def line(self, kind, content, fields=(), **message):
        at = self.start + len(self)
        self.append(
            {
                "type": kind,
                "sessionId": self.session,
                "uuid": f"{self.session}-{at}",
                "parentUuid": self[-1]["uuid"] if self else None,
                "cwd": "/repo",
                "timestamp": f"2026-01-01T00:{at // 60:02}:{at % 60:02}Z",
                "message": {"role": kind, "content": content, **message},
                **self.marks,
                **dict(fields),
            }
        )
        return self

    def reply(self, block, fields=(), **message):
        usual = {
            "id": f"m-{self.start + len(self)}",
            "model": "big",
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }
        return self.line("assistant", [block], fields, **usual | message)

    def say(self, text, **message):
        return self.reply({"type": "text", "text": text}, **message)

    def ask(self, tool, call="c", fields=(), **arguments):
        return self.reply({"type": "tool_use", "id": call, "name": tool, "input": arguments}, fields)

    def answer(self, output, call="c", failed=False):
        return self.line("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}])

    def run(self, command, output="fine", failed=False):
        return self.ask("Bash", command=command).answer(output, failed=failed)

    def streamed(self, **result):
        lines = [{"type": "system", "subtype": "init", "session_id": self.session, "model": "big"}]
        for line in self[1:]:
            kept = {key: line[key] for key in ("type", "message", "timestamp")}
            lines.append({**kept, "session_id": self.session, "parent_tool_use_id": None})
        return lines + [{"type": "result", "subtype": "success", "session_id": self.session, **result}] * bool(result)


def imported(db, *paths, **options):
    with Database(db, create=True) as database:
        return import_logs(database, paths, **options)


def listed(db):
    """(trial, attachments) for each trial that nothing supersedes, in the order of import."""
    with Database(db) as database:
        ids = filter(streams.is_trial, database.streams())
        found = [(load_trial(database, trial), load_attachments(database, trial)) for trial in ids]
    gone = {trial for _, attached in found for trial in attached.supersedes}
    current = [pair for pair in found if pair[0].id not in gone]
    return sorted(current, key=lambda pair: pair[1].imports[0].time if pair[1].imports else 0)


def only_trial(db, path, **options):
    account = imported(db, path, **options)
    assert not account.skipped
    [(trial, _)] = listed(db)
    return trial


def event_count(db):
    with Database(db) as database:
        return database.query("SELECT count(*) FROM events")[0][0]


def rows(db):
    """What `ls` lists."""
    with trajstore.read(db) as store:
        return [trial.row for trial in store.trials()]
