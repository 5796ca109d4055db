import json
import sys
from types import SimpleNamespace

import pyarrow.parquet
import pytest

from jumar.engine.errors import InputError
from jumar.engine.swe.environments import Image
from jumar.engine.swe.instances import Prediction
from jumar.store.swe_instances import read_instances
from jumar.store.swe_predictions import read_predictions
from tests.swe import toy

DJANGO = toy.row(
    "django__Django-1",
    repo="django/django",
    version="4.1",
    base_commit="abc123",
    test_patch=toy.diff("tests/admin_views/test_tags.py", "pass\n") + toy.diff("tests/admin_views/data.json", "{}\n"),
)


def read(source, split="test", backend="auto"):
    return read_instances(source, split, [], backend, lambda path, revision: "tree")


@pytest.mark.parametrize("count", [1, 2])
def test_the_three_official_forms_of_predictions_read_alike(tmp_path, count):
    patches = dict([("a-1", "--- a/x\r\n+++ b/x\r\n \u2028\n"), ("a-2", None)][:count])
    rows = [{"instance_id": name, "model_name_or_path": "m", "model_patch": patch} for name, patch in patches.items()]
    forms = {
        "lines.jsonl": "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows),
        "list.json": json.dumps(rows),
        "keyed.json": json.dumps({row["instance_id"]: row for row in rows}, indent=2),
    }
    for name, content in forms.items():
        (tmp_path / name).write_text(content)
        assert read_predictions([tmp_path / name], []) == [Prediction("m", n, p or "") for n, p in patches.items()]


def test_two_runs_of_one_model_stay_apart():
    both = read_predictions([toy.predictions(m=toy.RIGHT), toy.predictions(**{"\x1b[1mm\0": toy.WRONG})], [])
    assert [(each.model, each.fault) for each in both] == [("m", ""), ("m#2", "")]


def test_a_classic_row_gets_the_official_image_and_command():
    [instance] = read([DJANGO])
    assert instance.issue.environment == Image("swebench/sweb.eval.x86_64.django_1776_django-1:latest")
    assert "runtests.py --verbosity 2 --settings=test_sqlite --parallel 1 admin_views.test_tags\n" in instance.script
    assert (instance.log_parser, instance.fail_to_pass) == ("parse_log_django", ("tests/test_hidden.py::test_half",))


def test_a_hub_name_and_a_downloaded_folder_read_like_a_file(tmp_path, monkeypatch):
    """`datasets` is a stand-in here."""

    def load_dataset(name, split):
        if (name, split) != ("SWE-bench/SWE-bench_Lite", "dev"):
            raise FileNotFoundError(f"No {name}")
        return SimpleNamespace(to_list=lambda: [DJANGO])

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([DJANGO]), tmp_path / "dev.parquet")
    for source in ("SWE-bench/SWE-bench_Lite", "lite", tmp_path):
        assert read(source, "dev") == read([DJANGO])
    with pytest.raises(InputError, match="is no file, and cannot be loaded"):
        read("data/instances")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([toy.row("../up")], "cannot name a folder"),
        ([toy.row(), toy.row(patch="other")], "row 2: an earlier row"),
        ([toy.row(FAIL_TO_PASS="test_a, test_b")], "must be a list"),
        ([toy.row(repo_path=".", python=3.1)], "as text"),
        ([toy.row(sdist="flask", sdist_sha256="0" * 64)], "NAME==VERSION"),
        ([toy.row(image="--privileged")], "not an image's name"),
    ],
)
def test_a_bad_row_is_named(rows, cause):
    with pytest.raises(InputError, match=cause):
        read(rows)
