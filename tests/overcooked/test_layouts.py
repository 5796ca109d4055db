import numpy as np
import pytest

from jumar.engine.overcooked.layout import GRIDS, Layout
from jumar.store.kitchens import cached_tables, read_layout

CRAMPED = "\n".join(GRIDS["cramped_room"])


@pytest.mark.parametrize(
    "saved",
    [
        CRAMPED.replace("\n", "\r\n"),
        "\ufeff" + CRAMPED + "\n\n",
        "# my kitchen\n\n" + CRAMPED.replace("\n", "  \n\t"),
        CRAMPED.lower().replace(" ", "."),
        CRAMPED.replace(" ", "\u00a0"),
    ],
)
def test_a_grid_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "grid.txt").write_bytes(saved.encode())
    assert read_layout(str(tmp_path / "grid.txt")).rows == GRIDS["cramped_room"]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ("", "has no rows"),
        ("XXPXX\nO 2O\nX1  X\nXDXSX", "ragged: line 2 has 4 cells"),
        ("PXXXX\nO  2O\nX1  X\nXDXSX", "neither cook can reach the pot at row 1, column 1"),
        ("XXPXX\nO  2O\nX1  X\nXXXSX", "has no dish source"),
        ("XXPXX\nO  2O\nX1  X\nXD SX", "floor on its edge, at row 4, column 3"),
        ("XXPXX\nO 22O\nX1  X\nXDXSX", "cook 2's start once"),
        ("XXPXX\nT  2O\nX1  X\nXDXSX", "line 2: 'T' is not a tile"),
        ("XXXPX\nO X1P\nO2X X\nD X X\nXXXSX", "passing things over a counter"),
        ("XPPPX\nO  2O\nX1  X\nX   X\nX   X\nXDXSX", "the exact search takes 32,000,000"),
        ("XPXXXXXXXXXX\n" + "O          X\n" * 6 + "X12        X\nXDSXXXXXXXXX", "has 70 floor cells"),
        ("X" * 300 + "\n", "the limit is 256"),
    ],
)
def test_a_bad_grid_is_refused_with_its_cause_and_leaves_no_run(grid, cause, cli, tmp_path):
    (tmp_path / "grid.txt").write_text(grid)
    outcome = cli("play", "overcooked", "--layout", "grid.txt")
    assert outcome.status == 2 and cause in " ".join(outcome.stderr.split())
    assert [path.name for path in tmp_path.iterdir()] == ["grid.txt"]


@pytest.mark.parametrize(("name", "cause"), [("cramped-room", "cramped_room"), ("gone.txt", "Cannot read")])
def test_an_unknown_layout_is_refused(name, cause, cli):
    outcome = cli("play", "overcooked", "--layout", name)
    assert outcome.status == 2 and cause in outcome.stderr


def test_tables_are_built_once_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE", str(tmp_path))
    builds = []

    def load(horizon=200):
        def build():
            builds.append(horizon)
            return {"table": np.arange(1000)}

        return cached_tables(Layout(GRIDS["cramped_room"]), horizon, build)["table"].tolist()

    assert load() == load() == list(range(1000)) and builds == [200]
    (stored,) = tmp_path.glob("kitchens/*.npz")
    whole = stored.read_bytes()
    for damaged in (b"", whole[:4000], whole[:4000] + b"?" + whole[4001:]):
        stored.write_bytes(damaged)
        assert load() == list(range(1000))
    load(100)
    assert builds == [200] * 4 + [100]
