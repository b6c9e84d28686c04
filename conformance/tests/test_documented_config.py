"""A key or a variable that the manual documents and the suite never sets would hide every bug behind it."""

import re
import tomllib
from collections import Counter
from pathlib import Path

from woollama_conformance import cases
from woollama_conformance.contract import features_of
from woollama_conformance.oracle.configs import TOOL
from woollama_conformance.oracle.generate import Generator, contests, trials
from woollama_conformance.oracle.generate.values import Values
from woollama_conformance.target import environment

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = "\n".join((DOCS / f"{name}.md").read_text() for name in ("reference", "pooling", "providers"))
NAMED_BY_THE_USER = {"inferencers", "recipes", "management_protocols", "variables"}
"""The keys of these tables are names, and each holds a table of documented keys."""
THE_USERS_OWN = {"params", "extra_body", "virtual", "fallbacks", "capabilities", "headers"}


def keys_in(table, path=""):
    """Yield the dotted path of each key, with `*` for a name that the user chose."""
    for key, value in table.items():
        place = f"{path}.{'*' if path.rpartition('.')[2] in NAMED_BY_THE_USER else key}".lstrip(".")
        yield place
        if isinstance(value, dict) and key not in THE_USERS_OWN:
            yield from keys_in(value, place)


def documented_keys():
    examples = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    table = MANUAL.partition("| Key | Default | Meaning |")[2].partition("\n\n")[0]
    in_words = re.findall(r"^\| `(\w+)`", table, re.MULTILINE) + re.findall(r"`(\w+) = ", MANUAL)
    keys = {key for example in examples for key in keys_in(tomllib.loads(example))}
    return keys | {f"inferencers.*.{key}" for key in in_words}


def drawn_keys():
    values, keys = Values("1"), set()
    for style in [*contests.STYLES] * 8:
        drawn = [trials.of_chains(values, TOOL), trials.of_settings(values, TOOL), trials.of_lists(values)]
        for files in (action.config for action in [*drawn, contests.contest(values, style, Counter())]):
            tables = {"inferencers": files.providers, "management_protocols": files.protocols}
            keys.update(keys_in(tables | {"recipes": files.recipes, "patterns": files.patterns}))
    return keys


def test_the_generator_draws_every_documented_key():
    documented = documented_keys()

    assert {"inferencers.*.queue_max", "recipes.*.variables.*.default"} <= documented, "the manual is read"
    assert documented - drawn_keys() == set()


def test_every_documented_variable_is_set():
    table = MANUAL.partition("| Variable | Default | Meaning |")[2].partition("\n\n")[0]
    documented = set(re.findall(r"`([A-Z]+(?:_[A-Z]+)+)`", table))
    generator = Generator(1, features_of("all"))
    drawn = {name for _ in range(20) for name in generator.world("").env}
    sources = [*Path(cases.__file__).parent.rglob("*.py"), Path(environment.__file__)]
    written = "\n".join(path.read_text() for path in sources)

    assert {"WOOLLAMA_TOKEN", "OLLAMA_HOST"} <= documented, "the manual is read"
    assert {name for name in documented - drawn if not re.search(f'"{name}"|\\b{name}=', written)} == set()
