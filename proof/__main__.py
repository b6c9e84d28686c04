import click

from .faults import faults
from .repeat import repeat
from .variants import variants

click.Group(commands=[faults, repeat, variants])(prog_name="python -m proof")
