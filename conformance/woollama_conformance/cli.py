"""The `woollama-conformance` command."""

from importlib import import_module

import click

COMMANDS = ["run", "diff", "replay", "live", "record", "report", "clauses"]


class Commands(click.Group):
    """Imports a command when it is called, so that none pays for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".commands.{cmd_name}", __package__), cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="woollama-conformance")
def main() -> None:
    """Tell whether a woollama-style router is right. Offline, with no model and no key."""
