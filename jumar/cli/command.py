"""One job as a command: gather its settings, call it, print its summary."""

import inspect
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click
from pydantic_core import to_json

from jumar.experiments.catalog import load_job
from jumar.experiments.flags import SettingsCommand, flags_of
from jumar.experiments.job import JobSettings, new_folder
from jumar.experiments.progress import log
from jumar.store.runs import REPORT, StoredRun


def build_command(name: str) -> click.Command:
    function = load_job(name)

    def call(as_json: bool, **given: Any) -> int:
        settings = command.gather(given)
        if issubclass(function.settings, JobSettings) and not settings.get("out"):
            settings["out"] = new_folder(name)
        with _logging_to_stderr(), redirect_stdout(sys.stderr):  # stdout carries the result and nothing else
            summary = function(**settings)
        if as_json:
            click.echo(to_json(summary, inf_nan_mode="null"))
        elif summary.out:  # `report` and `resume` speak for the job that the folder holds
            run = StoredRun(summary.out)
            _print_overview(run.manifest.job, run.summary())
        else:
            _print_overview("estimate" if settings.get("dry_run") else name, summary.model_dump(mode="json"))
        if summary.out:
            click.echo(f"Report: {summary.out / REPORT}", err=True)
        return summary.exit_status

    positional = [flag for flag in flags_of(function.settings) if flag.is_positional]
    described = [inspect.getdoc(function) or "", *(f"{f.path[-1].upper()}: {f.field.description}" for f in positional)]
    command = SettingsCommand(name.split()[-1], function.settings, callback=call, help="\n\n".join(described))
    return command


def _print_overview(job: str, summary: dict[str, Any]) -> None:
    from jumar.cli.terminal import print_blocks
    from jumar.reports.page import report_module

    print_blocks(report_module(job).overview(summary))


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
