"""Which web pages and which host names reach the router, with the near misses of each rule."""

from ...client import Reply
from .. import clause, configured, each
from .paths import asking
from .setups import TOKEN, guarded, reloadable

LISTED, LOCAL, REFUSED = "served with CORS", "served without CORS", "refused"
# WOOLLAMA_ORIGINS is in setups.py.
ORIGINS = {
    LISTED: [
        *(
            "https://chat.invalid",
            "app://notes.invalid",
            "https://port.invalid:8443",
            "https://upper.invalid",
        ),
        *("http://localhost:3000", "http://[::1]:8080", "vscode-webview://1a2b"),
        *("https://a.wild.invalid", "https://a.b.wild.invalid"),
    ],
    LOCAL: [
        *("http://localhost", "https://localhost:3000", "http://127.0.0.1:3000", "http://127.8.0.1"),
        *("http://[::1]", "http://[::1]:808", "http://[::ffff:127.0.0.1]:80", "http://LOCALHOST"),
    ],
    REFUSED: [
        *("https://chat.invalid.other.invalid", "https://chat.invalid:8443", "https://mychat.invalid"),
        *("http://chat.invalid", "https://a.chat.invalid", "https://chat-invalid", "xapp://notes.invalid"),
        *(
            "https://port.invalid",
            "https://port.invalid:84430",
            "https://wild.invalid",
            "https://.wild.invalid",
        ),
        *("https://awild.invalid", "https://a.wild.invalid.other.invalid", "https://a.wild.invalid:8443"),
        *("http://localhost.other.invalid:3000", "http://127.0.0.1.other.invalid", "http://notlocalhost"),
        *("http://0.0.0.0:3000", "http://192.0.2.1", "http://[::]", "null", "file://", ""),
    ],
}
PREFLIGHT = {
    "access-control-request-method": "DELETE",
    "access-control-request-headers": "x-api-key, mcp-session-id",
    "access-control-request-private-network": "true",
}


def treatment(reply, origin):
    allowed = reply.headers.get("access-control-allow-origin")
    outcomes = {(True, origin): LISTED, (True, None): LOCAL, (False, None): REFUSED}
    return (
        outcomes.get((reply.status < 300, allowed), reply.status)
        if reply.status in (200, 204, 403)
        else reply.status
    )


@clause("ACCESS-10")
@configured(reloadable)
@each("expected", listed=LISTED, local=LOCAL, refused=REFUSED)
def test_a_page_is_treated_by_its_origin(router, expected):
    seen = {
        origin: treatment(router.get("/health", headers={"origin": origin}), origin)
        for origin in ORIGINS[expected]
    }

    assert {origin: how for origin, how in seen.items() if how != expected} == {}, f"each is {expected}"
    assert router.get("/health", headers={"origin": ORIGINS[REFUSED][0]}).status == 403, (
        "not every page is let in"
    )


@clause("ACCESS-10")
@configured(reloadable)
def test_only_a_listed_page_passes_a_preflight(router):
    replies = {
        origin: router.send(Reply, "OPTIONS", "/mcp", headers={"origin": origin, **PREFLIGHT})
        for origins in ORIGINS.values()
        for origin in origins
    }

    passed = [origin for origin, reply in replies.items() if treatment(reply, origin) != REFUSED]
    assert passed == ORIGINS[LISTED], "every other preflight is refused"
    allowed = replies[passed[0]].headers
    assert "DELETE" in allowed.get("access-control-allow-methods", ""), "any method is allowed"
    assert "mcp-session-id" in allowed.get("access-control-allow-headers", ""), "any header is allowed"
    assert allowed.get("access-control-allow-private-network") == "true", "a public page may ask loopback"


@clause("ACCESS-10")
@configured(reloadable)
@each("path", served="/health", unknown="/v1/nothing")
def test_a_listed_page_may_read_every_header(router, path):
    reply = router.get(path, headers={"origin": ORIGINS[LISTED][0]})

    assert reply.headers.get("access-control-expose-headers") == "*", "an MCP client needs its session's id"


@clause("ACCESS-10")
@configured(guarded)
def test_the_token_does_not_admit_an_unlisted_page(sandbox, router):
    page, key = {"origin": "https://unlisted.invalid"}, {"x-api-key": TOKEN}

    assert router.get("/health", headers=key).status == 200, "the token admits a program"
    assert router.get("/health", headers=key | page).status == 403, "it does not admit the page"
    assert sandbox.over_the_socket(router).get("/health", headers=page).status == 403, "nor does the socket"


@clause("ACCESS-11")
@configured(reloadable)
@each(
    "origin", from_a_program=None, from_a_listed_page=ORIGINS[LISTED][0], from_a_local_page=ORIGINS[LOCAL][0]
)
def test_without_a_token_the_host_must_be_loopback(router, origin):
    local = ["localhost", "LocalHost:80", "127.0.0.1", "127.9.9.9:1", "[::1]", "[::ffff:127.0.0.1]:80"]
    foreign = ["localhost.other.invalid", "a.localhost.invalid:80", "notlocalhost", "0.0.0.0:80", "192.0.2.1"]
    foreign += ["[::]:80", "[::ffff:192.0.2.1]", "localhost:80@other.invalid", "localhost:80.other.invalid"]

    statuses = {
        host: router.get("/health", headers={"host": host, "origin": origin}).status
        for host in local + foreign
    }

    assert statuses == dict.fromkeys(local, 200) | dict.fromkeys(foreign, 403)


@clause("ACCESS-11")
@configured(reloadable)
def test_the_socket_serves_any_host(sandbox, router):
    assert sandbox.over_the_socket(router).get("/health", headers={"host": "woollama"}).status == 200


@clause("ACCESS-12")
@configured(guarded)
def test_the_token_counts_in_either_header_and_nowhere_else(router):
    admitted = [
        {"authorization": f"bearer {TOKEN}"},
        {"authorization": f"BEARER  {TOKEN}"},
        {"authorization": f"Bearer {TOKEN}", "x-api-key": "another"},
        {"authorization": "Basic another", "x-api-key": TOKEN},
    ]
    refused = [
        {},
        {"x-api-key": ""},
        {"x-api-key": f"{TOKEN}0"},
        {"x-api-key": f"Bearer {TOKEN}"},
        {"authorization": f"Bearer {TOKEN.upper()}"},
        {"cookie": TOKEN, "api-key": TOKEN},
        {"origin": "http://localhost:3000"},
    ]

    statuses = [router.get("/health", headers=headers).status for headers in admitted + refused]

    assert statuses == [200] * len(admitted) + [401] * len(refused)
    assert router.send(Reply, "OPTIONS", "/health").status == 401, "only a page's preflight needs none"
    assert b'"type":"error"' in router.post("/v1/messages", {}).body.replace(b" ", b""), (
        "Anthropic's envelope"
    )


@clause("ACCESS-10")
@configured(reloadable)
def test_a_listed_page_may_read_why_its_body_was_refused(router):
    origin = ORIGINS[LISTED][0]

    reply = router.post("/v1/embeddings", {}, headers={"origin": origin, "content-encoding": "br"})

    assert (reply.status, reply.headers.get("access-control-allow-origin")) == (415, origin)


@clause("ACCESS-12")
@configured(guarded)
def test_no_route_is_open_without_the_token(router):
    posted = [*(path for path, _ in asking("fake/m")), "/v1/messages/count_tokens", "/mcp", "/messages"]
    fetched = ["/sse", "/w1/patterns", "/v1/models/fake/m", f"/health?access_token={TOKEN}"]

    replies = [router.post(path, {}) for path in posted] + [router.get(path, wait=False) for path in fetched]

    assert [reply.target for reply in replies if reply.status != 401] == []
