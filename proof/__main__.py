import click

from .faults import faults
from .repeat import repeat

click.Group(commands=[faults, repeat])(prog_name="python -m proof")
