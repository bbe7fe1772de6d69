"""Writes the present format's fixture: `python -m tests.support.released_format`, once for each new migration."""

import gzip
import json
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

import evolve
from evolve.store.database import VERSIONS
from evolve.store.store import Store
from tests.support import commands
from tests.support import model_server as model
from tests.support.logs import long_log
from tests.support.tasks import SCORE, TOML, switches_task, write_files

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
RICH = """\
held_out = "python -S score.py"
keep = ["weights.bin"]
constraints = ["score < 100"]
[[fitness.stages]]
name = "short"
command = "python -S score.py"
[knobs]
size = [1, 9]
"""
MANUAL = 'goal = "Raise the yield."\n[fitness]\nmanual = true\nmaximize = "yield"\n'


def contents(db, scratch):
    """All that a user can read from the database, less what is worded or computed at the time of reading."""
    found = {}
    for listed in evolve.runs(db):
        run = evolve.Run(listed["run"], db)
        ideas, executions = run.ideas(), run.executions()
        records = [record["id"] for record in (*ideas, *executions)] + sorted({e["candidate"] for e in executions})
        folder = scratch / run.name
        run.export(folder)
        with Store(db) as store:
            stored = store.run(run.name)
            reviews = [[r.idea, r.reviewer, r.stage, r.metric, r.score] for r in store.reviews(stored)]
            imported = [[trial.text, trial.change] for trial in store.imported(listed["task"])]
        shown = {record: run.show(record) for record in records}
        for idea in (*ideas, *(shown[idea["id"]] for idea in ideas)):
            del idea["fate"], idea["cause"]
        found[run.name] = {
            "status": run.status(),
            "ideas": ideas,
            "executions": executions,
            "lessons": run.lessons(),
            "ancestors": {node["id"]: node["parents"] for node in run.lineage()["nodes"]},
            "records": shown,
            "files": {str(p.relative_to(folder)): p.read_bytes().hex() for p in folder.rglob("*") if p.is_file()},
            "guidance": stored.guidance,
            "reviews": reviews,
            "imported": imported,
        }
    return json.loads(json.dumps(found))


def _script(request):
    if request.invents:
        return model.ideas("Größe: raise the size", lessons=[{"lesson": "Size helps.", "executions": ["e1"]}])
    if request.kind:
        return model.edit("model.py", "f = False", "f = False\nsize = 3") + "DEPARTURE: Only a little."
    return '{"novelty": 3, "excitement": 4, "effectiveness": 5, "overall": 6}'


def _fill():
    """Runs that leave a row in every table: one finished and ablated, and one manual and waiting."""
    score = SCORE.format(noise=0.2).replace("10 +", "10 + getattr(model, 'size', 0) / 3 +")
    files = {"score.py": score + "open('weights.bin', 'wb').write(bytes(range(256)))\n"}
    switches_task(Path("switches"), "abdef", toml=TOML + RICH, files=files)
    commands.evolve("import", long_log(Path("log.csv"), 25), "--task", "switches")
    with model.serve(_script, auditor=model.flagging("+e = True")) as server:
        run = evolve.run("switches", name="full", executions=45, model="scripted", base_url=server.url)
        commands.evolve("review", "full", "--stage", "before", "--model", "scripted", "--base-url", server.url)
    run.ablate(executions=24)
    run.guide("Keep it small.")
    run.ban("Turn on d")

    lab = evolve.run(write_files(Path("lab"), {"evolve.toml": MANUAL, "ideas/warm.md": "# Warm it"}), name="lab")
    lab.tell(lab.ask()["execution"], 61.5, note="Cloudy")
    lab.ask()


def main():
    target = FIXTURES / f"{VERSIONS[-1]}.db"
    if target.exists():
        raise SystemExit(f"{target} exists. A released fixture never changes.")
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, chdir(scratch):
        db = f"sqlite:///{scratch}/runs.db"
        with patch.dict("os.environ", EVOLVE_DB=db):
            _fill()
        read = json.dumps(contents(db, Path(scratch, "exports")))
        target.with_suffix(".json.gz").write_bytes(gzip.compress(read.encode(), mtime=0))
        with closing(sqlite3.connect("runs.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(target)])


if __name__ == "__main__":
    main()
