import gzip

import pyarrow.parquet
import pytest

from jumar import InputError
from jumar.store.tables import read_table

CLEAN = "id,score\na,0.5\nb,0.25\n"
SAVED = {
    "clean.csv": CLEAN,
    "marked.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac.CSV": CLEAN.replace("\n", "\r"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.txt": CLEAN.replace(",", " | "),
    "german.csv": "sep=;\nID;Score\na;0,5\nb;0,25\n",
    "titled.csv": "Scores, March,\n,,\n Id , SCORE ,\n\na,50%,\n,,\nb, 25 %,\n\n",
    "joined.csv": "id,score\na,0.5\nid,score\nb,0.25",
    "quoted.csv": '"id","score","note"\n"a","0,50","x,\n""y"""\nb,0.25',
    "unquoted.tsv": 'id\tscore\tnote\na\t0.5\t"so\nb\t0.25\tit is',
    "lines.jsonl": '{"id": "a", "score": 0.5}\n\n{"score": "0.25", "id": "b", "more": "\u2028"}\n',
    "lines.json": '{"id": "a", "score": 0.5}\n{"id": "b", "score": 0.25}',
    "list.json": '[{"Id": "a", "Score": 0.5},\n {"Id": "b", "Score": 0.25}]',
    "columns.json": '{"id": ["a", "b"], "score": [0.5, 0.25]}',
}


def read(source):
    table = read_table(source, ["id", "score"])
    return table.labels("id"), table.numbers("score").tolist()


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name].encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(SAVED[name].encode()))
    assert read(tmp_path / name) == read(tmp_path / f"{name}.gz") == (["a", "b"], [0.5, 0.25])


def test_parquet_and_data_in_memory(tmp_path):
    table = pyarrow.table({"id": [7.0, 8.0], "score": [True, False]})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", table, table.to_pylist(), table.to_pydict()):
        assert read(source) == (["7", "8"], [1, 0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"id,score\n", "has no rows"),
        ("t.csv", b"id,points\na,1", "no column 'score'. Its columns: 'id', 'points'"),
        ("t.csv", b"id,score,Score\na,1,0", "2 columns called 'score'"),
        ("t.csv", b"id,score\na,0,5", "line 2: 3 cells under a header of 2"),
        ("t.csv", b'id,score,note\na,1,x\nb,0,"open\nc,1,y', "line 3: unexpected end of data"),
        ("t.csv", b"id;score\na;1,234", "thousands or decimals"),
        ("t.csv", b"id,score\na,1\nb,NaN", "line 3: 'score' must be a number"),
        ("t.csv", "id,score\n\xe9,1".encode("latin-1"), "not UTF-8"),
        ("t.csv.gz", b"id,score", "Cannot read"),
        ("t.jsonl", b'{"id": 1, "score": 1}\n{"id": 2,', "line 2: not valid JSON"),
        ("t.json", b"[" * 100_000, "nested too deeply"),
        ("t.json", b'[{"id": "a\\ud800", "score": 1}]', "not valid JSON.*line 1"),
        ("t.json", b"[1]", "row 1: a row must be an object"),
        ("t.parquet", b"id,score", "not a readable Parquet"),
        ("t.xlsx", b"PK", "Save the sheet as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)
