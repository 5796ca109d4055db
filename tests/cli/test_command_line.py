import base64
import re
import subprocess
import sys
from pathlib import Path

import pytest

import jumar
from jumar.experiments.catalog import COMMANDS
from jumar.reports import simulate as simulate_page
from jumar.reports.blocks import Code, Folded, Heading, Plot, Table, Text

SMALL = ("simulate", "gated", "--runs", "3e3", "--horizon", "32")


def test_help_loads_nothing_heavy():
    script = "import sys; from jumar.cli.main import run; run(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "simulate" in words
    assert not {"numpy", "pydantic", "jax", "ray", "torch"} & set(words)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_a_typed_function_with_help(cli, command):
    name = command.replace(" ", "_")
    outcome = cli(*command.split(), "--help")
    assert outcome.status == 0
    assert "--json" in outcome.stdout
    assert callable(getattr(jumar, name))
    assert f"import {name} as {name}" in Path(jumar.__file__).read_text()


def test_flags_are_laid_over_the_config_file(cli):
    Path("job.yaml").write_text("process: gated\nruns: 3e3\nhorizon: 99\nset: {c1: 0.2, beta: [0, 1]}\n")
    configured = cli("simulate", "--config", "job.yaml", "--horizon", 32, "--set", "c1=0.9", "--json")
    assert configured.json == cli(*SMALL, "--set", "c1=0.9", "--set", "beta=0,1", "--json").json


@pytest.mark.parametrize(
    ("config", "message"),
    [("rums: 5", "Did you mean 'runs'?"), ("- 1", "must hold settings"), ("a: [", "not valid YAML")],
)
def test_a_bad_config_gets_one_message(cli, config, message):
    Path("job.yaml").write_text(config)
    outcome = cli(*SMALL, "--config", "job.yaml")
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert message in outcome.stderr


def test_an_out_that_holds_another_job_is_kept(cli):
    cli(*SMALL, "--out", "run")
    before = Path("run/summary.json").read_bytes()
    outcome = cli(*SMALL, "--out", "run", "--seed", 1)
    assert (outcome.status, Path("run/summary.json").read_bytes()) == (2, before)
    assert cli(*SMALL, "--out", "run", "--workers", 1).status == 0


def test_a_report_is_redrawn_from_the_folder_and_text_stays_text(cli, monkeypatch):
    cli(*SMALL, "--out", "run")
    page = Path("run/report.html").read_text()
    Path("run/report.html").unlink()
    assert cli("report", "run").status == 0
    assert Path("run/report.html").read_text() == page

    markup = '"><script>$\\alert(1)$</script>[bold]\x1b[2J'
    blocks = [Heading(markup), Text(markup), Code(markup), Table([markup], [[markup]]), Folded(markup, [])]
    monkeypatch.setattr(
        simulate_page, "overview", lambda _: [*blocks, Plot(lambda axes: axes.set_title(markup[:-4]), markup)]
    )
    printed = cli("report", "run").stdout
    page = Path("run/report.html").read_text()
    images = [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", page)]
    assert "&lt;script&gt;" in page
    assert not any("<script" in text for text in (page, *images))
    assert "[bold]" in printed
    assert "\x1b" not in printed
