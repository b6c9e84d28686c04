import pytest

from woollama_fixtures.provider import Provider
from woollama_fixtures.store import Store

from ...target import Sandbox
from . import answering


@pytest.fixture
def store(sandbox: Sandbox) -> Store:
    return sandbox.fake(Store)


@pytest.fixture(autouse=True)
def _a_model_that_answers(provider: Provider) -> None:
    provider.always(answering)
