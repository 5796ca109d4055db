"""Stands in for `docker`, `podman` or `apptainer`: their command lines, carried out with folders and bubblewrap.

Under STAND_IN are registry/ and images/, each image a folder that holds a testbed/, then containers/ and the calls.
"""

import json
import os
import shutil
import sys
from pathlib import Path

ROOT, WORDS = Path(os.environ["STAND_IN"]), sys.argv[1:]


def image(place, name):
    return ROOT / place / name.removeprefix("docker://").removeprefix("docker.io/").replace("/", "+")


def option(name):
    return next(word.partition("=")[2] for word in WORDS if word.startswith(f"--{name}="))


def fetch(name):
    if (limited := ROOT / "rate-limited").exists():
        limited.unlink()
        sys.exit("toomanyrequests: You have reached your pull rate limit")
    return image("registry", name) if image("registry", name).exists() else sys.exit("manifest unknown")


def enter(binds, command):
    """Like an official image, it has its Python behind conda's `activate`."""
    shown = ["/usr", "/bin", "/lib", "/lib64", "/etc", sys.prefix, sys.base_prefix]
    line = ["bwrap", "--unshare-all", "--die-with-parent", "--clearenv", "--dev", "/dev", "--proc", "/proc"]
    line += [word for source, target in binds for word in ("--bind", str(source), target)]
    line += [word for path in shown for word in ("--ro-bind-try", path, path)]
    line += ["--ro-bind", str(ROOT / "activate"), "/opt/miniconda3/bin/activate", "--chdir", "/testbed"]
    os.execvp("bwrap", [*line, "--setenv", "PATH", "/usr/bin:/bin", "--setenv", "HOME", "/tmp", *command])


def docker(verb):
    containers = ROOT / "containers"
    if verb == "ps":
        label = option("filter").removeprefix("label=")
        print(*(each.parent.name for each in containers.glob("*/label") if each.read_text() == label), sep="\n")
    elif verb == "image":
        found = image("images", WORDS[-1])
        print(f"sha256:{(found / 'id').read_text()} 1000000000") if found.exists() else sys.exit("No such image")
    elif verb == "pull":
        shutil.copytree(fetch(WORDS[-1]), image("images", WORDS[-1]), dirs_exist_ok=True)
    elif verb == "run":
        shutil.copytree(image("images", WORDS[-2]), containers / option("name"))
        (containers / option("name") / "tmp").mkdir()
        (containers / option("name") / "label").write_text(option("label"))
    elif verb == "exec":
        name, *command = WORDS[next(i for i, word in enumerate(WORDS) if i and not word.startswith("-")) :]
        if (down := ROOT / "daemon-down").exists():
            down.unlink()
            sys.exit("Cannot connect to the Docker daemon")
        enter([(containers / name / part, f"/{part}") for part in ("testbed", "tmp")], command)
    else:
        shutil.rmtree(containers / WORDS[-1] if verb == "rm" else image("images", WORDS[-1]))


def apptainer():
    if "pull" in WORDS:
        Path(WORDS[-2]).write_text(str(fetch(WORDS[-1])))
    elif "exec" in WORDS:
        at = next(index for index, word in enumerate(WORDS) if word.endswith(".sif"))
        binds = {target: source for source, _, target in (word.partition(":") for word in WORDS[:at]) if target}
        binds.setdefault("/testbed", f"{Path(WORDS[at]).read_text()}/testbed")
        enter([(source, target) for target, source in binds.items()], WORDS[at + 1 :])


with (ROOT / "calls").open("a") as calls:
    calls.write(f"{json.dumps(WORDS)}\n")
apptainer() if sys.argv[0].endswith("apptainer") else docker(WORDS[0])
