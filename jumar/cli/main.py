"""The `jumar` command. A job is imported only when it is asked for, which keeps `--help` quick."""

import signal
import sys

import click

from jumar.engine.errors import InputError, JumarError
from jumar.experiments.catalog import COMMANDS


class Commands(click.Group):
    """The commands of the catalog that start with `prefix`."""

    def __init__(self, name: str, prefix: str = "", help: str | None = None) -> None:
        super().__init__(name, help=help, context_settings={"help_option_names": ["-h", "--help"]})
        self.prefix = prefix
        self.entries = {key.removeprefix(prefix): line for key, line in COMMANDS.items() if key.startswith(prefix)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(entry.split()[0] for entry in self.entries))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self.entries.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.entries:
            from jumar.cli.command import build_command

            return build_command(self.prefix + cmd_name)
        return Commands(cmd_name, f"{self.prefix}{cmd_name} ") if cmd_name in self.list_commands(ctx) else None


def run(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    group = Commands("jumar", help="Run and improve multi-agent LLM systems, keeping only what is shown to be better.")
    click.version_option(package_name="jumar")(group)
    try:
        return group.main(arguments, prog_name="jumar", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return 2
    except click.UsageError as error:
        return _fail(error.format_message(), 2)
    except click.Abort:
        return _fail("Interrupted. `jumar resume` continues from the run folder.", 130)
    except JumarError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        from jumar.store.files import is_disk_full

        if not is_disk_full(error):
            raise
        return _fail("The disk is full. Free some space, then continue with `jumar resume`.", 1)


def _fail(message: str, status: int) -> int:
    click.echo(f"Error: {message}", err=True)
    return status


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop gets Ctrl-C's clean-up
    sys.exit(run(sys.argv[1:]))
