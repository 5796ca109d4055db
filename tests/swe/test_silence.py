"""mini-swe-agent installs litellm, which calls out when it is imported, and swebench installs Docker's client."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOLVE = """
import json, sys
from pathlib import Path
import jumar
from examples.swe import make_toy
from jumar.adapters.stand_in import StandInServer
from tests.swe.replay import replacing, replayer

make_toy.make(Path("toy"), 1, 0)
with StandInServer(replayer({"mean": ({}, [replacing(make_toy.RIGHT)])}).complete) as server:
    model = {"model": "stand-in", "base_url": server.url, "actors": False}
    result = jumar.swe_solve(instances="toy", arms=["single"], **model)
print(json.dumps([result.resolved_ids, sorted({name.partition(".")[0] for name in sys.modules})]))
"""


@pytest.mark.skipif(not (shutil.which("strace") and shutil.which("ip")), reason="needs strace and iproute2")
def test_solving_and_grading_contact_nothing_and_leave_the_home_folder_alone(tmp_path):
    """In a namespace with loopback alone, so that a failure of this test reaches nobody either."""
    isolate = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("namespaces are not allowed here")
    script = 'ip link set lo up && strace -f --seccomp-bpf -qq -o trace -e trace=connect,sendto,sendmsg,sendmmsg "$@"'
    (home := tmp_path / "home").mkdir()
    plain = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[2])}
    as_a_user = ["unshare", "--map-user=1000", "--map-group=1000"]
    command = [*isolate, "sh", "-c", f"{script}; exit", "-", *as_a_user, sys.executable, "-c", SOLVE]
    done = subprocess.run(command, env=plain, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    resolved, packages = json.loads(done.stdout)
    assert resolved == ["calc-1"]
    assert {"minisweagent", "swebench", "litellm", "docker", "modal"} & set(packages) == {"minisweagent", "swebench"}
    trace = (tmp_path / "trace").read_text()
    assert set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace)) == {"127.0.0.1"}
    assert "htons(53)" not in trace
    assert [path.name for path in home.iterdir()] == [".cache"]
