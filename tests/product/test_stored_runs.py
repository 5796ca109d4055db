"""Run folders that earlier releases wrote. They are never regenerated: a change of format needs a migration."""

import json
import shutil
from pathlib import Path

import pytest

from jumar.engine.settings import checked
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.job import JobSettings
from jumar.store.runs import StoredRun

FOLDERS = sorted((Path(__file__).parents[1] / "fixtures" / "runs").iterdir())


def test_every_kind_of_run_is_kept():
    kinds = {command for command in COMMANDS if issubclass(load_job(command).settings, JobSettings)}
    assert {StoredRun(folder).manifest.job for folder in FOLDERS} == kinds


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_run_opens_whole(folder, cli):
    run = StoredRun(shutil.copytree(folder, Path("run")))
    redrawn = cli("report", "run")
    assert (redrawn.status, bool(redrawn.stdout)) == (0, True)
    assert f"jumar {run.manifest.job}" in Path("run/report.html").read_text()
    assert sum(1 for _ in run.records()) == (folder / "journal.jsonl").read_bytes().count(b"\n")
    assert all(run.table(table.stem) for table in folder.glob("*.parquet"))
    checked(load_job(run.manifest.job).settings, run.manifest.config)


@pytest.mark.parametrize("name", ["simulate", "check"])
def test_a_stored_journal_is_replayed(name, cli):
    folder = shutil.copytree(FOLDERS[0].with_name(name), Path("run"))
    journal, summary = (folder / "journal.jsonl").read_bytes(), json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").unlink()
    assert cli("resume", "run", "--json").json.keys() == summary.keys()
    assert (folder / "journal.jsonl").read_bytes() == journal
