import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

import jumar
from tests.cluster.lab import HOME, ROOT, wait_until


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    jumar.cluster_init(out=folder, head='odd: "name" #', workers=["10.0.0.2", "10.0.0.3"])
    return folder


@pytest.mark.parametrize("kind", ["ssh", "aws", "gcp"])
def test_launcher_files_meet_rays_schema_and_keep_the_token(templates, kind):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = yaml.safe_load((templates / f"{kind}.yaml").read_text())
    if kind == "ssh":
        assert config["provider"]["head_ip"] == 'odd: "name" #'
    validate_config(prepare_config(config))
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    for name in ("setup_commands", "head_start_ray_commands", "worker_start_ray_commands"):
        subprocess.run(["bash", "-n"], input="\n".join(config[name]), text=True, check=True)


def test_kuberay_keeps_the_token_and_the_runs(templates):
    claim, cluster = yaml.safe_load_all((templates / "kuberay.yaml").read_text())
    head = cluster["spec"]["headGroupSpec"]
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    assert head["serviceType"] == "ClusterIP"
    assert head["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_slurm_script_passes_shellcheck(templates):
    subprocess.run(["shellcheck", templates / "slurm.sh"], check=True)


def test_the_copied_source_asks_for_what_the_project_does(templates):
    from packaging.requirements import Requirement

    copied, own = (tomllib.loads((at / "pyproject.toml").read_text())["project"] for at in (templates / "source", ROOT))
    assert set(map(Requirement, copied["dependencies"])) == set(map(Requirement, own["dependencies"]))
    assert copied["optional-dependencies"].keys() == own["optional-dependencies"].keys()


def test_an_edited_template_is_not_overwritten(cli):
    assert cli("cluster", "init", "slurm").status == cli("cluster", "init", "slurm").status == 0
    Path("cluster/slurm.sh").write_text("mine")
    assert cli("cluster", "init").status == 2
    assert [path.read_text() for path in Path("cluster").iterdir()] == ["mine"]


def serve_ssh(host, public_key):
    """An sshd whose root has the lab's home, with an environment that pip can finish without a registry."""
    (host.home / "authorized").write_text(public_key)
    (host.home / "passwd").write_text(Path("/etc/passwd").read_text().replace(":/root:", f":{HOME}:"))
    (host.home / ".profile").write_text(". ~/.bashrc\n")
    (host.home / ".config/pip").mkdir(parents=True)
    (host.home / ".config/pip/pip.conf").write_text("[global]\nno-index = true\nno-build-isolation = false\n")
    script = f"""mount --bind passwd /etc/passwd; mount -t tmpfs tmpfs /run; mkdir /run/sshd
        {sys.executable} -m venv --without-pip jumar-env
        echo {Path(yaml.__file__).parents[1]} > $(echo jumar-env/lib/*/site-packages)/shared.pth
        for tool in ray pip; do sed "1c #!$PWD/jumar-env/bin/python" {sys.prefix}/bin/$tool > jumar-env/bin/$tool; done
        chmod +x jumar-env/bin/*; ssh-keygen -q -t ed25519 -N '' -f host-key
        /usr/sbin/sshd -f /dev/null -h $PWD/host-key -o AuthorizedKeysFile=$PWD/authorized -o StrictModes=no"""
    host.run("bash", "-ec", script)


@pytest.mark.exhaustive
@pytest.mark.timeout(900)
@pytest.mark.skipif(not (Path("/usr/sbin/sshd").exists() and shutil.which("rsync")), reason="needs sshd and rsync")
def test_the_ssh_template_starts_three_nodes_and_ray_submit_runs_a_job(bare_lab):
    laptop, (head, *workers) = bare_lab.laptop, map(bare_lab.add_host, ["head", "second", "third"])
    laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    for host in (head, *workers):
        serve_ssh(host, (laptop.home / "key.pub").read_text())
    machines = ["--head", head.address, "--workers", ",".join(host.address for host in workers)]
    laptop.run("jumar", "cluster", "init", "ssh", "--out", ".", "--user", "root", "--key", f"{HOME}/key", *machines)
    laptop.run("ray", "up", "--yes", "--disable-usage-stats", "ssh.yaml")
    wait_until(lambda: all("raylet" in str(host.processes()) for host in workers), 400, "the workers")

    job = ["simulate", "gated", "--runs", "1e6"]
    laptop.run("ray", "submit", "ssh.yaml", "job.py", "--", *job, "--address", "auto", "--out", "run")
    laptop.run("ray", "rsync-down", "ssh.yaml", "~/run", ".")
    assert json.loads((laptop.home / "run/summary.json").read_text()) == json.loads(
        laptop.run("jumar", *job, "--json").stdout
    )
    stranger = {"RAY_AUTH_TOKEN": "not-the-token"}
    laptop.run("jumar", *job, "--address", f"{head.address}:6379", variables=stranger, status=2)
    laptop.run("ray", "down", "--yes", "ssh.yaml")
    wait_until(lambda: not any("raylet" in str(host.processes()) for host in (head, *workers)), 60, "Ray to end")


SLURM = f"""ClusterName=lab
SlurmctldHost=laptop
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
MpiDefault=none
SlurmdParameters=config_overrides
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool
SlurmctldPidFile={HOME}/pid
SlurmdPidFile={HOME}/pid
NodeName=first,second,third CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.mark.exhaustive
@pytest.mark.skipif(not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch"))), reason="needs Slurm")
def test_the_slurm_script_runs_a_job_on_three_nodes_and_leaves_nothing(bare_lab):
    laptop, nodes = bare_lab.laptop, list(map(bare_lab.add_host, ["first", "second", "third"]))
    bare_lab.variables["SLURM_CONF"] = f"{HOME}/slurm.conf"
    del bare_lab.variables["RAY_AUTH_TOKEN"]
    for host in bare_lab.hosts:
        (host.home / "slurm.conf").write_text(SLURM)
        with host.path("/tmp/hosts").open("a") as names:
            names.writelines(f"{other.address} {other.name}\n" for other in bare_lab.hosts)
        host.run("sh", "-c", f"mkdir state spool && {'slurmctld' if host is laptop else 'slurmd'} -L $PWD/log")
    laptop.run("jumar", "cluster", "init", "slurm", "--out", ".")

    job = ["simulate", "gated", "--runs", "1e6"]
    status = laptop.start("sbatch", "--wait", "--nodes=3", "--output=said", "slurm.sh", *job, "--out", "run").wait()
    assert status == 0, (nodes[0].home / "said").read_text()
    alone = json.loads(laptop.run("jumar", *job, "--json").stdout)
    assert json.loads((nodes[0].home / "run/summary.json").read_text()) == alone
    wait_until(lambda: not any("ray" in str(list(host.processes().values())) for host in nodes), 60, "Ray to end")
