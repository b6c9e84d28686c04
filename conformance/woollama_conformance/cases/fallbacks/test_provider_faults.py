"""What a client is told of a provider that fails in a rare way, or whose address holds secrets."""

from dataclasses import replace

from woollama_fixtures import json_response, refuses, says

from ...oracle.configs import CLOSED, FAKES, NEEDS, Files
from ...oracle.play.stage import stage_of
from .. import clause, configured, each, needs
from ..daemon.setups import reloadable
from .test_effects import HEADERS, WITH_A_SERVER

pytestmark = [configured(reloadable), needs(*NEEDS)]

PLAIN = {"base_url": f"${{{FAKES}}}/a/v1"}


@clause("FALL-14")
@each("dialect", responses="responses", messages="messages")
def test_a_provider_that_was_never_reached_has_run_no_tool(sandbox, router, provider, dialect):
    away = {"base_url": f"${{{CLOSED}}}/v1", "dialect": dialect, "fallbacks": {"m": ["a/m"]}}
    stage_of(sandbox).lend(Files({"away": away, "a": PLAIN | {"dialect": dialect}}), router)
    provider.always(says("ok"))

    reply = router.post(f"/v1/{dialect}", {"model": "away/m", **WITH_A_SERVER[dialect]}, headers=HEADERS)

    assert reply.status == 200, "the fallback answers"


@clause("ERR-11")
def test_each_secret_of_an_address_is_kept_from_the_client(sandbox, router, provider):
    url = provider.base_url("a").replace("://", "://user:pass-1@") + "?first=s3cr&second=other-2&version=v12"
    stage_of(sandbox).lend(Files({"a": {"base_url": url}}), router)
    provider.always(refuses(400, "got pass-1 s3cr other-2 v12"))

    words = router.chat("a/m").error["message"].split()

    kept = [word for word in ("got", "pass-1", "s3cr", "other-2", "v12") if word in words]
    assert kept == ["got", "v12"], "only a value that is too short to be a secret stays"


@clause("FIT-18")
def test_a_header_that_is_not_plain_text_is_left_out(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    headers = {"x-request-id": "r1", "x-ratelimit-a": "café", "x-ratelimit-b": "a\tb"}
    provider.always(json_response({"error": {"message": "E1"}}, 400, headers))

    reply = router.chat("a/m")

    assert reply.status == 400, "the status is the provider's"
    assert [name for name in headers if name in reply.headers] == ["x-request-id"]


@clause("FIT-31")
def test_a_cause_that_the_message_holds_is_not_repeated(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    provider.always(json_response({"error": {"message": "it said E1", "metadata": {"raw": "E1"}}}, 400))

    assert router.chat("a/m").error["message"] == "it said E1"


@clause("FIT-24")
def test_only_a_2xx_holds_an_answer(sandbox, router, provider):
    stage_of(sandbox).lend(Files({"a": PLAIN}), router)
    told = {}

    for status in (299, 300, 399):
        provider.always(
            lambda request, status=status: replace(provider.render(says("ok"), request), status=status)
        )
        told[status] = router.chat("a/m").status

    assert told == {299: 200, 300: 502, 399: 502}
