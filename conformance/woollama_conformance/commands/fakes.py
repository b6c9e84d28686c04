"""`fakes`: keep the fake provider up while a gateway that checks its providers starts."""

import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import click

from woollama_fixtures.journal import Journal
from woollama_fixtures.provider import Provider, succeeds

from ..files import NoVerdict
from ..target import KEY
from ..target.gateway import Mistake, host_and_port


@click.command()
@click.argument("address", metavar="HOST:PORT")
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
def fakes(address: str, command: tuple[str, ...]) -> None:
    """Serve the fake provider until Ctrl-C, or while COMMAND runs, and let every request succeed.

    Use it to start a gateway that insists on a live provider. It must end before `run` takes the port.
    """
    with closing(Provider(Journal(), Path())) as provider:
        try:
            provider.listen_at(host_and_port(address))
        except Mistake as mistake:
            raise click.UsageError(f"the address {mistake.problem}") from None
        except OSError as error:
            raise NoVerdict(f"nothing can listen at {address}: {error}") from None
        provider.expects_probes = True
        provider.always(succeeds)
        click.echo(f"The fake provider is at http://{address}/v1. Its model is m, and its key is {KEY}.")
        if not command:
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
            return
        try:
            raise SystemExit(subprocess.run(command, check=False).returncode)
        except OSError as error:
            raise NoVerdict(f"the command cannot be run: {error}") from None
