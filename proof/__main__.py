import click

from .blind import blind
from .faults import faults
from .gaps import gaps
from .mutants import mutants
from .peers import peers
from .reach import reach
from .repeat import repeat
from .steady.command import steady
from .steady.fuzz import fuzz
from .variants import variants

commands = [blind, faults, fuzz, gaps, mutants, peers, reach, repeat, steady, variants]
click.Group(commands=commands)(prog_name="python -m proof")
