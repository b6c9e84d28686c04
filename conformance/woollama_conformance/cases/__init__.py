"""The cases, and the marks that they carry.

Cases that name the same function in `configured` share one router. `@each(...)` runs a case once for each
named value.

A new feature is one line in `contract/features/`. A case needs the features in the `needs` of its area and
its clause, and those in its own `@needs(...)`. `configured` adds `woollama.config` unless its function is
`@portable`, and `target` adds `process.control`. A case for any gateway takes model ids from
`router.model(kind)`.
"""

from typing import NamedTuple

import pytest

from ..target import Setup


def clause(id: str) -> pytest.MarkDecorator:
    """Mark a case with the clause that it tests."""
    return pytest.mark.clause(id)


def needs(*features: str) -> pytest.MarkDecorator:
    """Name the features that the case needs. On a target that lacks one, the case is not claimed."""
    return pytest.mark.needs(*features)


class _Needing(NamedTuple):
    value: object
    features: tuple[str, ...]


def needing(value: object, *features: str) -> _Needing:
    """Wrap a value of `each` that needs features which the other values do not."""
    return _Needing(value, features)


def configured(setup: Setup) -> pytest.MarkDecorator:
    """Name the config that the case's router runs on. It needs woollama.config unless it is `portable`."""
    return pytest.mark.configured.with_args(setup)


def each(name: str, **values: object) -> pytest.MarkDecorator:
    """Run the case once for each value. The keywords are the ids."""
    rows = [value if isinstance(value, _Needing) else needing(value) for value in values.values()]
    several = "," in name
    parameters = [
        pytest.param(*(value if several else [value]), marks=needs(*features) if features else ())  # type: ignore[misc]
        for value, features in rows
    ]
    return pytest.mark.parametrize(name, parameters, ids=list(values))


whole_and_streamed = each("stream", whole=False, streamed=True)
