"""One job as a command: gather its settings, call it, print its summary."""

import inspect
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click
from pydantic_core import to_json

from jumar.cli.flags import flags_of, gather, repeat_greedy_flags
from jumar.experiments.catalog import load_job
from jumar.experiments.job import new_folder
from jumar.experiments.progress import log
from jumar.store.runs import REPORT, StoredRun


def build_command(name: str) -> click.Command:
    function = load_job(name)
    flags = list(flags_of(function.settings))

    def call(config: Path | None, as_json: bool, **given: Any) -> int:
        settings = gather(flags, given, config)
        if "out" in function.settings.model_fields and not settings.get("out"):
            settings["out"] = new_folder(name)
        with _logging_to_stderr(), redirect_stdout(sys.stderr):  # stdout carries the result and nothing else
            summary = function(**settings)
        if as_json:
            click.echo(to_json(summary, inf_nan_mode="null"))
        elif summary.out:  # `report` and `resume` speak for the job that the folder holds
            run = StoredRun(summary.out)
            _print_overview(run.manifest.job, run.summary())
        else:
            _print_overview(name, summary.model_dump(mode="json"))
        if summary.out:
            click.echo(f"Report: {summary.out / REPORT}", err=True)
        return summary.exit_status

    shared = [
        click.Option(["--config"], type=Path, metavar="FILE", help="Read settings from a YAML file. Flags win."),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as one JSON object."),
    ]
    arguments = [f"{flag.path[-1].upper()}: {flag.field.description}" for flag in flags if flag.is_positional]

    class Command(click.Command):
        def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
            return super().parse_args(ctx, repeat_greedy_flags(flags, args))

    return Command(
        name.split()[-1],
        callback=call,
        params=[*(flag.parameter() for flag in flags), *shared],
        help="\n\n".join([inspect.getdoc(function) or "", *arguments]),
    )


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
