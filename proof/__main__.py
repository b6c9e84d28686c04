import click

from .faults import faults
from .mutants import mutants
from .peers import peers
from .reach import reach
from .repeat import repeat
from .variants import variants

click.Group(commands=[faults, mutants, peers, reach, repeat, variants])(prog_name="python -m proof")
