"""Every job under every fault, on three nodes that share no disk. Each must end in the unbroken run's result."""

import json
import signal
from collections import Counter
from functools import cache

import psutil
import pytest

from tests.cluster.lab import HOME, wait_until
from tests.cluster.workloads import WORKLOADS, stage_all

pytestmark = [pytest.mark.exhaustive, pytest.mark.timeout(900)]


@pytest.fixture(scope="module", autouse=True)
def inputs(lab):
    """On the head, and on no worker."""
    stage_all(lab.head)


def is_working(line):
    return line.startswith("ray::") and not line.startswith(
        ("ray::IDLE", "ray::DashboardAgent", "ray::RuntimeEnvAgent")
    )


def strays(lab):
    """Processes that are neither the lab's nor an idle Ray's."""
    usual = ("ray::", "ray-dashboard", "/site-packages/ray/", "-m ray.", "multiprocessing.", "tests.cluster", "read -r")
    lines = [line for host in lab.nodes for line in host.processes().values()]
    return [line for line in lines if is_working(line) or not any(part in line for part in usual)]


class Job:
    """A driver on the head, whose run folder has a small disk of its own."""

    def __init__(self, lab, name, label):
        self.lab, self.workload, self.disk = lab, WORKLOADS[name], f"{HOME}/{name}-{label}"
        lab.head.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=32m", "tmpfs", self.disk)
        self.folder = f"{self.disk}/run"
        self.words = [
            "jumar",
            *self.workload.command(lab.urls),
            "--address",
            lab.address,
            "--out",
            self.folder,
            "--json",
        ]
        self.process = lab.head.start(*self.words)
        (self.driver,) = wait_until(psutil.Process(self.process.pid).children, 10, "the driver")

    def journal(self):
        path = self.lab.head.path(self.folder) / "journal.jsonl"
        return path.read_bytes().splitlines() if path.exists() else []

    def pause_at(self, records):
        """So that the job cannot finish while a slow fault is made."""
        wait_until(lambda: len(self.journal()) >= records or self.process.poll() is not None, 400, "progress")
        assert self.process.poll() is None, self.process.communicate()
        self.driver.suspend()
        wait_until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED, 60, "the pause")
        assert not (self.lab.head.path(self.folder) / "summary.json").exists()

    def go_on(self):
        self.process.send_signal(signal.SIGCONT)  # nsenter stops with its child, and wakes it

    def end(self, status):
        stdout, stderr = self.process.communicate()
        assert "Traceback" not in stderr, stderr
        assert self.process.returncode == status, stderr
        wait_until(lambda: not strays(self.lab), 60, lambda: f"these to end: {strays(self.lab)}")
        return stdout if status == 0 else stderr

    def resume(self):
        self.process = self.lab.head.start("jumar", "resume", self.folder, "--json")
        return self.end(0)

    def actors(self):
        """Those on the worker nodes first."""
        hosts = [*self.lab.workers, self.lab.head]
        return [(host, process) for host in hosts for process, line in host.processes().items() if is_working(line)]


def kill_a_worker(job):
    host = job.actors()[0][0]
    for own, process in job.actors():
        if own is host:
            process.kill()
    job.go_on()
    return job.end(0)


def kill_a_node(job):
    host = job.actors()[0][0]
    job.lab.kill_worker_node(host if host in job.lab.workers else job.lab.workers[0])
    job.go_on()
    try:
        return job.end(0)
    finally:
        job.lab.add_worker()


def add_a_node(job):
    added = job.lab.add_worker()
    job.go_on()
    try:
        return job.end(0)
    finally:
        job.lab.kill_worker_node(added)


def kill_the_driver(job):
    job.driver.kill()
    job.go_on()
    job.end(-signal.SIGKILL)
    return job.resume()


def interrupt(job):
    job.driver.send_signal(signal.SIGINT)
    job.go_on()
    assert "jumar resume" in job.end(130)
    return job.resume()


def fill_the_disk(job):
    job.lab.head.run("dd", "if=/dev/zero", f"of={job.disk}/ballast", "bs=4k", status=1)
    job.go_on()
    assert "disk is full" in job.end(1)
    job.lab.head.path(f"{job.disk}/ballast").unlink()
    return job.resume()


def start_a_second_driver(job):
    assert "Another job is running" in job.lab.head.run(*job.words, status=2).stderr
    job.go_on()
    return job.end(0)


FAULTS = [fill_the_disk, kill_a_node, interrupt, kill_a_worker, kill_the_driver, start_a_second_driver, add_a_node]


@cache
def unbroken(lab, name):
    job = Job(lab, name, "unbroken")
    return job.workload.decided(json.loads(job.end(0))), len(job.journal())


@pytest.mark.parametrize("name", WORKLOADS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_changes_nothing(lab, name, fault):
    expected, records = unbroken(lab, name)
    job = Job(lab, name, fault.__name__)
    try:
        job.pause_at(max(records // 3, 1))
        assert job.workload.decided(json.loads(fault(job))) == expected
    finally:
        if job.driver.is_running():
            job.driver.kill()
            job.go_on()
    assert not [record[:200] for record, count in Counter(job.journal()).items() if count > 1]
    assert [host.attempts_to_leave() for host in lab.nodes] == [2] * len(lab.nodes)
