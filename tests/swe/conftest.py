import json
import os

import pytest

from tests.swe import toy


@pytest.fixture(autouse=True)
def no_python_downloads(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    toy.commit(folder := tmp_path_factory.mktemp("calc"), toy.FILES)
    return folder


@pytest.fixture
def row(repository):
    return lambda name="calc-1", **changes: toy.row(name, repo_path=str(repository), **changes)


@pytest.fixture
def unique():
    """A line that makes a test command new to the cache, which outlives a test run."""
    return f"python -m pytest -rA tests # {os.urandom(8).hex()}"


@pytest.fixture(scope="session")
def real(shared_data):
    """The real instances and the recorded patches."""
    files = (shared_data / "swebench" / f"{name}.jsonl" for name in ("instances", "predictions"))
    return [[json.loads(line) for line in file.read_text().split("\n") if line] for file in files]


@pytest.fixture(autouse=True)
def on_this_machine(request, monkeypatch):
    """Another test's Ray may still be running, and its workers would not see this test's patches."""
    if "ray_cluster" not in request.fixturenames:
        monkeypatch.setattr("jumar.experiments.swe.settings.has_cluster", lambda address: False)
