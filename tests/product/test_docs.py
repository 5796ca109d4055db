"""The manual is held to the product: its links lead somewhere, its commands parse, and its marked examples run."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jumar.cli.main import run
from jumar.experiments.catalog import COMMANDS, load_job
from jumar.experiments.flags import SettingsCommand

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED = re.compile(r"<!-- tested -->\n```(sh|python)\n(.*?)```", re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def commands_in(script):
    return [words for line in script.replace("\\\n", " ").splitlines() if (words := shlex.split(line, comments=True))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@each_page
def test_every_flag_shown_exists(page):
    for line in re.findall(r"^jumar (.*)", page.read_text().replace("\\\n", " "), re.MULTILINE):
        for part in line.partition(" #")[0].partition(" | ")[0].split(" -- "):
            (name,) = [name for name in COMMANDS if f"{part} ".startswith(f"{name} ")]
            options = SettingsCommand(name, load_job(name).settings).params
            known = {"--help", *(spelling for option in options for spelling in option.opts + option.secondary_opts)}
            assert set(re.findall(r"(?<= )--[\w-]+", re.sub(r"'.*?'|\".*?\"", "", part))) <= known, line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if TESTED.search(page.read_text())], ids=lambda page: page.stem
)
def test_marked_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "recipes", tmp_path / "recipes")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    names = {"__name__": "__main__"}
    for language, code in TESTED.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif "<<" not in code and all(
            words[0] == "jumar" and not {"|", ">", "&&"} & {*words} for words in commands_in(code)
        ):
            for words in commands_in(code):  # in this process, which spares a start-up each
                assert run(words[1:]) == 0, words
        else:
            subprocess.run(["bash", "-ec", code], check=True)
