"""Each limit, tried by a harmless program against files and servers that the test makes."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from jumar.adapters.sandbox import bubblewrap
from jumar.adapters.sandbox.bubblewrap import Bubblewrap, Mount, require_bubblewrap
from jumar.adapters.sandbox.commands import Unconfined
from jumar.engine.sandbox import MIB, Limits, NoConfinement


@pytest.fixture
def tmp_path():
    """One that any user can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(params=["read-only", "writable", "read-only, not root", "writable, not root"])
def mounts(request, tmp_path, monkeypatch):
    """Root is confined in one way without a writable mount. With one it is confined as other users are."""
    (work := tmp_path / "work").mkdir()
    work.chmod(0o777)
    if "not root" in request.param and os.getuid() == 0:
        wrap, become = Bubblewrap.wrap, ["/usr/bin/setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        monkeypatch.setattr(Bubblewrap, "wrap", lambda *given: become + wrap(*given))
        monkeypatch.setattr(bubblewrap, "os", SimpleNamespace(getuid=lambda: 65534))
    return [Mount(work, "/work", writable="writable" in request.param)]


def test_files_outside_the_mounts_are_not_there(mounts, tmp_path):
    (tmp_path / "secret").write_text("private")
    (tmp_path / "work" / "shown").write_text("public")
    (tmp_path / "work" / "link").symlink_to(tmp_path / "secret")
    with Bubblewrap(mounts) as sandbox:
        assert sandbox.read("/work/shown") == b"public"
        for path in (str(tmp_path / "secret"), "/work/link", __file__):
            with pytest.raises(OSError, match="Cannot read"):
                sandbox.read(path)


def test_only_a_writable_mount_keeps_what_is_written(mounts, tmp_path):
    with Bubblewrap(mounts) as sandbox:
        assert sandbox.run(["touch", "/work/made"]).status == (not mounts[0].writable)
        assert sandbox.run(["touch", "/made"]).status == 1
        sandbox.write("/tmp/a folder/$(name)", b"\0")
        assert sandbox.run(["ls", "-A", "/tmp"]).output == b""
    assert (tmp_path / "work" / "made").exists() == mounts[0].writable


def test_no_variable_and_no_other_process_can_be_seen(mounts, monkeypatch):
    monkeypatch.setenv("A_TEST_KEY", "sk-not-real")
    with Bubblewrap(mounts, env={"GIVEN": "yes"}) as sandbox:
        seen = sandbox.run(["sh", "-c", "env; cat /proc/[0-9]*/environ"]).text
        pids = [name for name in sandbox.run(["ls", "/proc"]).text.split() if name.isdigit()]
    assert "GIVEN=yes" in seen and "sk-not-real" not in seen
    assert len(pids) <= 2


def test_a_server_on_the_host_cannot_be_reached(mounts):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = ["bash", "-c", f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"]
        assert Unconfined(Limits()).run(connect).status == 0
        assert "refused" in Bubblewrap(mounts).run(connect).text


def test_a_time_limit_ends_everything_and_keeps_the_output(mounts):
    done = Bubblewrap(mounts).run(["sh", "-c", "echo begun; setsid sleep 71.25 & sleep 71.25"], seconds=1.5)
    assert (done.exceeded, done.output) == ("time", b"begun\n")
    deadline = time.monotonic() + 10
    while any(process.info["cmdline"] == ["sleep", "71.25"] for process in psutil.process_iter(["cmdline"])):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_processes_are_limited(mounts):
    start_many = ["sh", "-c", "for n in $(seq 40); do sleep 20 & done; wait"]
    done = Bubblewrap(mounts, Limits(processes=16)).run(start_many)
    assert done.exceeded == "processes" or "fork" in done.text


def test_memory_is_limited_over_all_processes():
    hold = "(head -c 40000000 /dev/zero | tr '\\0' x; sleep 30) | tail -n 1"
    assert Bubblewrap((), Limits(memory=60 * MIB)).run(["sh", "-c", f"{hold} & {hold}"]).exceeded == "memory"


def test_it_works_for_the_root_of_a_rootless_container():
    program = "from jumar.adapters.sandbox.bubblewrap import Bubblewrap; print(Bubblewrap().run(['uname', '-n']).text)"
    done = subprocess.run(["unshare", "--map-root-user", sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "sandbox", done.stderr


def test_scratch_space_is_limited():
    fill = ["sh", "-c", "head -c 2000000 /dev/zero > /tmp/large"]
    assert "No space" in Bubblewrap((), Limits(scratch=MIB)).run(fill).text


def test_long_output_keeps_its_two_ends():
    done = Bubblewrap((), Limits(output=100)).run(["seq", "200000"])
    assert done.truncated and len(done.output) < 150
    assert done.text.startswith("1\n2\n") and done.text.endswith("199999\n200000\n")


def test_printing_does_not_reach_the_channel():
    with Bubblewrap() as sandbox:
        process = sandbox.start(["sh", "-c", "echo noise; cat <&3 >&4"])
        process.channel.sendall(b"signal")
        assert process.channel.recv(100) == b"signal"
        assert process.stop().output == b"noise\n"


@pytest.mark.parametrize(("script", "advice"), [(None, "apt install bubblewrap"), ("exit 1", "make namespaces")])
def test_with_no_confinement_it_refuses_and_says_what_to_do(script, advice, tmp_path, monkeypatch):
    if script:
        (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    require_bubblewrap.cache_clear()
    with pytest.raises(NoConfinement, match=advice):
        Bubblewrap([Mount(Path(sys.prefix))])
