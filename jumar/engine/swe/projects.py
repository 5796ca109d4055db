"""How each project of the classic data sets installs itself and runs tests. Classic rows do not say."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace

EDITABLE = "python -m pip install -e ."
DJANGO = "./tests/runtests.py --verbosity 2"
DJANGO_LOCALE = "export LANG=en_US.UTF-8 LC_ALL=en_US.UTF-8 LANGUAGE=en_US:en"
DJANGO_OPTIONS = "--settings=test_sqlite --parallel 1"


@dataclass(frozen=True)
class Runner:
    command: str = "pytest -rA"
    parser: str = "parse_log_pytest"
    """A name in swebench's registry of log parsers."""
    install: str = EDITABLE
    setup: str = ""
    takes_modules: bool = False

    def running(self, files: Iterable[str]) -> str:
        if self.takes_modules:
            files = (file.removeprefix("tests/").removesuffix(".py").replace("/", ".") for file in files)
        return f"{self.command} {shlex.join(files)}".strip()


CLASSIC = {
    "astropy/astropy": Runner(parser="parse_log_astropy", install=f"{EDITABLE}[test] --verbose"),
    "django/django": Runner(f"{DJANGO} {DJANGO_OPTIONS}", "parse_log_django", takes_modules=True),
    "marshmallow-code/marshmallow": Runner(parser="parse_log_marshmallow", install=f"{EDITABLE}[dev]"),
    "matplotlib/matplotlib": Runner(parser="parse_log_matplotlib"),
    "mwaskom/seaborn": Runner("pytest --no-header -rA", "parse_log_seaborn", f"{EDITABLE}[dev]"),
    "pallets/flask": Runner(parser="parse_log_flask"),
    "psf/requests": Runner(parser="parse_log_requests", install="python -m pip install ."),
    "pvlib/pvlib-python": Runner(parser="parse_log_pvlib", install=f"{EDITABLE}[all]"),
    "pydata/xarray": Runner(parser="parse_log_xarray"),
    "pydicom/pydicom": Runner(parser="parse_log_pydicom"),
    "pylint-dev/astroid": Runner(parser="parse_log_astroid"),
    "pylint-dev/pylint": Runner(parser="parse_log_pylint"),
    "pytest-dev/pytest": Runner(),
    "pyvista/pyvista": Runner(parser="parse_log_pyvista"),
    "scikit-learn/scikit-learn": Runner(
        parser="parse_log_scikit", install="python -m pip install -v --no-use-pep517 --no-build-isolation -e ."
    ),
    "sphinx-doc/sphinx": Runner("tox --current-env -epy39 -v --", "parse_log_sphinx", f"{EDITABLE}[test]"),
    "sqlfluff/sqlfluff": Runner(parser="parse_log_sqlfluff"),
    "sympy/sympy": Runner(
        "PYTHONWARNINGS='ignore::UserWarning,ignore::SyntaxWarning' bin/test -C --verbose", "parse_log_sympy"
    ),
}

EXCEPTIONS: list[tuple[str, tuple[int, int], tuple[int, int], dict[str, str]]] = [
    ("astropy/astropy", (0, 0), (1, 3), {"command": "pytest -rA -vv -o console_output_style=classic --tb=no"}),
    ("django/django", (0, 0), (2, 2), {"install": "python setup.py install"}),
    ("django/django", (1, 7), (2, 2), {"setup": f"{DJANGO_LOCALE} PYTHONIOENCODING=utf8"}),
    ("django/django", (1, 9), (1, 9), {"command": DJANGO}),
    (
        "django/django",
        (3, 0),
        (3, 2),
        {"setup": f"sed -i '/en_US.UTF-8/s/^# //g' /etc/locale.gen && locale-gen; {DJANGO_LOCALE}"},
    ),
    ("matplotlib/matplotlib", (0, 0), (2, 2), {"install": "python setup.py build; python setup.py install"}),
    ("matplotlib/matplotlib", (3, 8), (3, 9), {"install": "python -m pip install --no-build-isolation -e .[dev]"}),
    ("mwaskom/seaborn", (0, 11), (0, 11), {"install": EDITABLE}),
]
"""A project, its first and last version concerned, and what differs for them."""

PYTEST = Runner("python -m pytest -rA --tb=short --continue-on-collection-errors", "parse_log_pytest_v2")
GENERIC = {
    "django/django": replace(CLASSIC["django/django"], command=f"python {DJANGO} {DJANGO_OPTIONS}"),
    "sympy/sympy": Runner(
        "PYTHONHASHSEED=0 python -c 'import sys, sympy; "
        "sys.exit(not sympy.test(*sys.argv[1:], verbose=True, colors=False, subprocess=False, seed=0))'",
        "parse_log_sympy",
    ),
}


def classic_runner(repo: str, version: str) -> Runner | None:
    """As the official images expect."""
    runner = CLASSIC.get(repo)
    number = tuple(int(part) for part in version.lstrip("v").split(".")[:2] if part.isdecimal())
    for project, first, last, changes in EXCEPTIONS:
        if runner and project == repo and first <= number <= last:
            runner = replace(runner, **changes)  # type: ignore[arg-type]
    return runner


def generic_runner(repo: str) -> Runner:
    """For the solver's gate: it works in an image and in a release alike, and depends on no instance."""
    return GENERIC.get(repo, PYTEST)


def official_image(instance_id: str) -> str:
    return f"swebench/sweb.eval.x86_64.{instance_id.lower().replace('__', '_1776_')}:latest"
