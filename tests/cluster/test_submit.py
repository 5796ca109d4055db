"""From a laptop that shares no disk with the cluster, through a real dashboard."""

import json
import signal

import pytest

import jumar
from tests.cluster.lab import ROOT, wait_until
from tests.cluster.workloads import WORKLOADS, stage_reflection

LONG = ["simulate", "gated", "--method", "step", "--runs", "6e6", "--workers", "1"]


def on_laptop(lab, command, *words, **options):
    return lab.laptop.run("jumar", command, "--address", lab.dashboard, "--json", *words, **options)


def journal_on_head(lab, job):
    path = lab.head.home / "jumar-runs" / job / "run" / "journal.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def test_code_and_inputs_travel_and_the_run_folder_comes_back(lab):
    stage_reflection(lab.laptop.home)
    words = WORKLOADS["reflect"].command(lab.urls)
    done = on_laptop(lab, "submit", "--out", "back", "--", *words, variables={"OPENAI_API_KEY": "sk-laptop-secret"})
    remote = json.loads(done.stdout)
    assert remote["summary"]["certified"]
    assert json.loads((lab.laptop.home / "back/summary.json").read_text()) == remote["summary"]
    assert (lab.laptop.home / "back/report.html").stat().st_size
    assert done.stderr.count("Report:") == 1

    listing = "import sys; from ray.job_submission import JobSubmissionClient as C; print(C(sys.argv[1]).list_jobs())"
    seen_by_others = lab.laptop.run("python", "-c", listing, lab.dashboard).stdout
    assert remote["job"] in seen_by_others
    assert "sk-laptop-secret" not in seen_by_others
    assert lab.variables["RAY_AUTH_TOKEN"] not in seen_by_others


def test_a_detached_job_is_stopped_and_resumed_to_the_unbroken_result(lab):
    job = json.loads(on_laptop(lab, "submit", "--detach", "--", *LONG).stdout)["job"]
    wait_until(lambda: journal_on_head(lab, job), 120, "the first shard")
    (driver,) = [process for process, line in lab.head.processes().items() if "-m jumar simulate" in line]
    driver.send_signal(signal.SIGSTOP)  # so that it cannot finish first
    on_laptop(lab, "stop", job)
    assert f"-- resume {job}" in on_laptop(lab, "fetch", job, status=1).stderr
    resumed = json.loads(on_laptop(lab, "submit", "--", "resume", job).stdout)["summary"]
    assert resumed == json.loads(lab.laptop.run("jumar", *LONG[:-2], "--json").stdout)


def test_a_wrong_token_is_refused(lab):
    refused = on_laptop(lab, "submit", "--", "check", status=2, variables={"RAY_AUTH_TOKEN": "not-the-token"})
    assert "RAY_AUTH_TOKEN" in refused.stderr


@pytest.mark.exhaustive
def test_exit_statuses_come_back(lab):
    refuted = ["check", "theorem-5", "--set", "c1=0.2", "--claim", "c1=0.9", "--runs", "1e4"]
    assert json.loads(on_laptop(lab, "submit", "--", *refuted, status=1).stdout)["summary"]["checks"]
    assert "c1" in on_laptop(lab, "submit", "--", "simulate", "gated", "--set", "c1=-1", status=2).stderr
    assert "no run called" in on_laptop(lab, "fetch", "never-was", status=2).stderr


@pytest.mark.exhaustive
def test_plain_ray_job_submit(lab):
    (lab.laptop.home / "project").mkdir()
    (lab.laptop.home / "project/process.py").write_text((ROOT / "examples/process.py").read_text())
    job = ["jumar", "simulate", "process.py:step", "--runs", "1e4", "--address", "auto", "--out", "/tmp/home/plain"]
    lab.laptop.run("ray", "job", "submit", "--address", lab.dashboard, "--working-dir", "project", "--", *job)
    assert json.loads((lab.head.home / "plain/summary.json").read_text())["runs"] == 10**4


def test_no_host_reached_for_the_outside(lab):
    # `ray start` looks its own address up in the routing table, twice. That sends nothing.
    assert [host.attempts_to_leave() for host in lab.nodes] == [2] * len(lab.nodes)
    assert lab.laptop.attempts_to_leave() == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["chekc"], "Did you mean 'check'"),
        (["check", "--rusn", "5"], "--rusn"),
        (["report", "x"], "nothing to submit"),
        (["resume", "../x"], "the name of a submitted job"),
    ],
)
def test_a_bad_command_costs_no_trip(words, message):
    with pytest.raises(jumar.InputError, match=message):
        jumar.submit(words, address="no address at all")
