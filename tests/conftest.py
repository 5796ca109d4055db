import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from jumar.cli.main import run
from jumar.cluster.session import ray_session

ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    # Compiled kernels are kept between test runs, but apart from the user's own cache.
    os.environ["JUMAR_CACHE"] = str(ROOT / ".pytest_cache" / "jumar")
    os.environ.pop("RAY_ADDRESS", None)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would hand on an ignored Ctrl-C


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, from an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def ray_cluster():
    """One embedded Ray, which jobs reuse from here on."""
    with ray_session("local"):
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder
