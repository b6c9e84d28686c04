"""The cases, and the two marks that they carry."""

import pytest

from ..target import Setup


def clause(id: str) -> pytest.MarkDecorator:
    """The clause that the case tests."""
    return pytest.mark.clause(id)


def configured(setup: Setup) -> pytest.MarkDecorator:
    """The config that the case's router runs on."""
    return pytest.mark.configured.with_args(setup)


def each(name: str, **values: object) -> pytest.MarkDecorator:
    """Run the case once for each value. The keywords are the ids."""
    return pytest.mark.parametrize(name, values.values(), ids=list(values))


whole_and_streamed = each("stream", whole=False, streamed=True)
