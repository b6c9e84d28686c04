import click

from .faults import faults

click.Group(commands=[faults])(prog_name="python -m proof")
