import json
import resource

import pytest

from jumar import InputError
from jumar.engine.errors import JumarError
from jumar.store.journal import Journal, read_journal
from jumar.store.runs import StoredRun, open_run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_a_torn_last_record_is_dropped_and_the_rest_kept(tmp_path):
    with open_run(tmp_path, "job", {}, {}) as run:
        run.append("step", value=0.1 + 0.2)
    with (tmp_path / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"kind": "st')
    with open_run(tmp_path, "job", {}, {}) as run:
        run.append("step", value="two\nlines")
        assert [record["value"] for record in run.records("step")] == [0.1 + 0.2, "two\nlines"]


@pytest.mark.parametrize(("job", "seed", "message"), [("other", "0", "jumar job"), ("job", "1", "differs in seed")])
def test_another_job_is_refused_and_nothing_changes(tmp_path, job, seed, message):
    with open_run(tmp_path, "job", {}, {"seed": "0"}) as run:
        run.append("step")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message), open_run(tmp_path, job, {}, {"seed": seed}):
        pass
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="holds other files"), open_run(tmp_path, "job", {}, {}):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_two_drivers_cannot_share_a_folder(tmp_path):
    with open_run(tmp_path, "job", {}, {}), pytest.raises(InputError, match="Another job is running"):
        open_run(tmp_path, "job", {}, {}).__enter__()


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, "interrupted"), (InputError, "failed")])
def test_what_was_earned_outlives_an_error(tmp_path, error, status):
    with pytest.raises(error), open_run(tmp_path, "job", {}, {}) as run:
        run.append("step")
        raise error
    assert StoredRun(tmp_path).manifest.status == status
    assert len(list(StoredRun(tmp_path).records())) == 1


def test_a_newer_format_is_not_misread(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="newer Jumar"):
        StoredRun(tmp_path)


def test_nothing_is_recorded_after_a_failed_write(tmp_path):
    journal = Journal(tmp_path / "journal.jsonl")
    journal.append("kept")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(JumarError, match="jumar resume"):
            journal.append("cut short")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(JumarError, match="jumar resume"):
        journal.append("owed to the failure")
    assert [record["kind"] for record in read_journal(tmp_path / "journal.jsonl")] == ["kept"]
