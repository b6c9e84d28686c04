"""The `woollama-conformance` command."""

import gc
import traceback
from importlib import import_module
from typing import Any

import click

from .interrupts import NO_VERDICT, interrupted, interruptible

COMMANDS = ["run", "init", "fakes", "diff", "replay", "live", "record", "report", "clauses"]


class Commands(click.Group):
    """Imports a subcommand only when it is called, so that none waits for the libraries of the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.set_threshold(50_000)  # Imports make many objects that live on, and need not be scanned often.
        command: click.Command = getattr(import_module(f".commands.{cmd_name}", __package__), cmd_name)
        return command

    def main(self, *args: Any, **options: Any) -> Any:
        """Keep status 1 for "does not conform". click and Python also use it for Ctrl-C and for a crash."""
        with interruptible():
            try:
                return super().main(*args, **options)
            except SystemExit as ending:
                if ending.code != 1 or not interrupted.is_set():
                    raise
            except (Exception, KeyboardInterrupt):
                if not interrupted.is_set():
                    traceback.print_exc()
            raise SystemExit(NO_VERDICT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="woollama-conformance")
def main() -> None:
    """Tell whether an AI router or gateway is right. Offline, with no model and no key."""
