import re

from woollama_fixtures import says

from ...client import Reply
from .. import clause, configured, each
from .setups import LISTED_ORIGIN, TOKEN, guarded

ADMITTED = {"authorization": f"Bearer {TOKEN}"}


@clause("ACCESS-1")
@configured(guarded)
@each(
    "authorization",
    missing=None,
    wrong="Bearer token-000000000",
    blank="Bearer",
    a_prefix=f"Bearer {TOKEN[:-1]}",
    too_long=f"Bearer {TOKEN}0",
    without_a_scheme=TOKEN,
    another_scheme=f"Basic {TOKEN}",
    not_ascii="Bearer jéton",
)
def test_a_request_without_the_token_is_refused(router, provider, authorization):
    reply = router.chat("fake/m", headers={"authorization": authorization})

    assert reply.status == 401
    assert provider.requests == []
    assert TOKEN not in reply.error["message"]


@clause("ACCESS-1")
@configured(guarded)
@each(
    "path",
    models="/v1/models",
    tools="/v1/tools",
    conversations="/v1/conversations",
    mcp="/mcp",
    unknown="/x",
)
def test_every_path_is_guarded(router, path):
    assert router.get(path).status == 401


@clause("ACCESS-2")
@configured(guarded)
def test_a_refusal_names_the_scheme(router):
    assert "bearer" in router.get("/v1/models").headers.get("www-authenticate", "").lower()


@clause("ACCESS-3")
@configured(guarded)
@each("host", loopback=None, a_name_of_this_machine="router.lan:8080")
def test_the_token_admits_and_goes_no_further(router, provider, host):
    provider.script(says("ok"))

    reply = router.chat("ollama/m", headers=ADMITTED | {"host": host})

    assert reply.text == "ok"
    assert [name for name, value in provider.request.headers.items() if TOKEN in value] == []


@clause("ACCESS-4")
@configured(guarded)
def test_the_socket_needs_no_token(sandbox, router):
    assert "fake/m" in sandbox.over_the_socket(router).models()


@clause("ACCESS-9")
@each("token", unset=None, empty="")
def test_no_bind_beyond_loopback_without_a_token(target, token):
    # The clause does not count 127.1 as loopback, but the kernel does. So a router that wrongly binds it is
    # still not exposed to the network.
    address = target.free_address().replace("127.0.0.1", "127.1")

    process = target.run(env={"WOOLLAMA_ADDRESS": address, "WOOLLAMA_TOKEN": token})

    assert process.status != 0


@clause("ACCESS-5")
def test_a_token_changes_why_a_foreign_address_is_refused(target):
    # No machine has this address (RFC 5737), so binding it always fails. Only a router that does not check
    # for a token gives the same error with and without one.
    def last_words(token):
        process = target.spawn(env={"WOOLLAMA_ADDRESS": "203.0.113.1:8080", "WOOLLAMA_TOKEN": token})
        process.expected_to_exit = True
        return process.wait(target.launch.time_to_start), re.sub(r"\d+", "0", process.output)

    with_a_token, *without = map(last_words, ["open-sesame", None, ""])

    for status, said in without:
        assert status != 0, "the router refuses to start without a token"
        assert (status, said) != with_a_token, "the refusal differs from the failure to bind"


@clause("ACCESS-6")
@each(
    "headers",
    foreign={"origin": "http://other.invalid"},
    a_lookalike={"origin": "http://localhost.other.invalid"},
    opaque={"origin": "null"},
    without_a_preflight={"origin": "http://other.invalid", "content-type": "text/plain"},
)
def test_a_foreign_origin_is_refused(router, provider, headers):
    provider.script(says("ok"))

    assert router.chat("fake/m", headers=headers).status in range(400, 500)
    assert provider.requests == []


@clause("ACCESS-7")
@each("host", foreign="other.invalid", a_lookalike="127.0.0.1.other.invalid:80")
def test_a_foreign_host_is_refused(router, provider, host):
    provider.script(says("ok"))

    assert router.chat("fake/m", headers={"host": host}).status in range(400, 500)
    assert provider.requests == []


@clause("ACCESS-8")
@each("name", localhost="localhost", ipv6="[::1]")
def test_each_name_of_loopback_is_served(router, provider, name):
    provider.script(says("ok"))
    host = router.address.replace("127.0.0.1", name)

    assert router.chat("fake/m", headers={"host": host}).text == "ok"


@clause("HARD-39")
@configured(guarded)
@each(
    "headers, status",
    alone=({"x-api-key": TOKEN}, 200),
    beside_another_key=({"x-api-key": TOKEN, "authorization": "Bearer another"}, 200),
    wrong=({"x-api-key": TOKEN[:-1]}, 401),
)
def test_the_token_may_come_in_x_api_key(router, headers, status):
    assert router.get("/v1/models").status == 401, "a request without the token is refused"
    assert router.get("/v1/models", headers=headers).status == status


def preflight(router, origin):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    return router.send(Reply, "OPTIONS", "/v1/chat/completions", headers={"origin": origin, **asked})


@clause("HARD-40")
@configured(guarded)
def test_only_a_listed_origin_passes_the_preflight(router):
    listed, other = preflight(router, LISTED_ORIGIN), preflight(router, f"{LISTED_ORIGIN}.other.invalid")

    assert listed.status in (200, 204), "a preflight needs no token"
    assert listed.headers.get("access-control-allow-origin") == LISTED_ORIGIN
    assert "authorization" in listed.headers.get("access-control-allow-headers", "").lower()
    assert other.headers.get("access-control-allow-origin") is None, "another origin is not allowed"
    assert "WOOLLAMA_ORIGINS" in other.error["message"], "the refusal says how to list it"


@clause("HARD-40")
@configured(guarded)
@each("key, status", served=(ADMITTED, 200), without_the_token=({}, 401))
def test_a_listed_origin_may_read_the_reply(router, provider, key, status):
    provider.script(says("ok"))

    reply = router.chat("fake/m", stream=True, headers={"origin": LISTED_ORIGIN, **key})

    assert reply.status == status
    assert reply.headers.get("access-control-allow-origin") == LISTED_ORIGIN
