from collections.abc import Callable
from functools import partial

import pytest

from woollama_fixtures.provider import Provider

from ...client.responses import ResponseReply
from ...target import Router
from . import answering


@pytest.fixture
def ask(router: Router, provider: Provider) -> Callable[..., ResponseReply]:
    """Send a Responses request to a chat provider, which answers unless the case scripts something else."""
    provider.always(answering)
    return partial(router.respond, router.model("chat"))
