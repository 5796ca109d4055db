import json
import shutil
from pathlib import Path

import pytest

import jumar

JOB = ("simulate", "gated", "--runs", "3e5", "--method", "step", "--json")


def cut_short(folder, records):
    """As a mirror is after its driver's machine was lost."""
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    assert len(lines) > records
    (folder / "journal.jsonl").write_bytes(b"".join(lines[:records]) + lines[records][:20])
    (folder / "summary.json").unlink()
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"status": "running"}))


def test_a_run_goes_on_from_its_mirror_alone(cli, tmp_path):
    uri = (tmp_path / "bucket/run").as_uri()
    unbroken = cli(*JOB, "--out", "lost", "--mirror", uri).json
    assert Path("bucket/run/report.html").read_bytes() == Path("lost/report.html").read_bytes()
    shutil.rmtree("lost")
    cut_short(Path("bucket/run"), 1)
    resumed = cli("resume", uri, "--out", "elsewhere", "--json")
    assert resumed.json == unbroken == json.loads(Path("bucket/run/summary.json").read_text())
    assert "Taking 1 finished shards" in resumed.stderr


def test_a_mirror_that_is_behind_does_not_set_the_folder_back(cli):
    cli(*JOB, "--out", "run", "--mirror", "copy")
    whole = Path("run/journal.jsonl").read_bytes()
    cut_short(Path("copy"), 1)
    assert cli("resume", "run").status == 0
    assert Path("run/journal.jsonl").read_bytes() == Path("copy/journal.jsonl").read_bytes() == whole


def test_a_mirror_of_something_else_is_left_alone(cli):
    cli(*JOB, "--out", "first", "--mirror", "copy")
    before = Path("copy/summary.json").read_bytes()
    assert "differs in seed" in cli(*JOB, "--seed", 1, "--out", "second", "--mirror", "copy").stderr
    assert Path("copy/summary.json").read_bytes() == before
    Path("papers").mkdir()
    Path("papers/mine.txt").write_text("mine")
    assert "holds other files" in cli(*JOB, "--mirror", "papers").stderr


def test_a_key_in_the_uri_is_refused_and_not_repeated():
    with pytest.raises(jumar.InputError, match="may not hold a key") as refusal:
        jumar.simulate("gated", mirror="s3://id:hunter2@bucket/run")
    assert "hunter2" not in str(refusal.value)
