"""Starts the fuzzer: `python -m proof fuzz`."""

import subprocess
import sys
from pathlib import Path

import click

from ..builds import ROOT


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seconds", type=click.IntRange(1), default=10, help="For each parser.")
@click.option("--seed", type=click.IntRange(1), default=1)
@click.option("--out", type=click.Path(path_type=Path), default=ROOT / ".nox/fuzz", help="Failing inputs.")
def fuzz(names: tuple[str, ...], seconds: int, seed: int, out: Path) -> None:
    """Fuzz the parsers of the reference and the suite, guided by coverage. Needs atheris."""
    out.mkdir(parents=True, exist_ok=True)
    argv = [
        sys.executable,
        "-m",
        f"{__package__}.fuzzer",
        str(seconds),
        str(seed),
        str(out.resolve()),
        *names,
    ]
    raise SystemExit(subprocess.run(argv, cwd=ROOT, check=False).returncode)
