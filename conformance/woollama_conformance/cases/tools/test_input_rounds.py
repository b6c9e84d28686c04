"""Requests that take several rounds of input, where a round repeats or lacks what an earlier one had."""

from collections import Counter
from itertools import count, product

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Log, Progress, Sends

from ...client.mcp import META
from ...wire.mcp import STATELESS
from .. import clause, configured, each, needing, needs
from ..mcp import block
from ..mcp.servers import ANSWERS, ELICIT, QUESTIONS, answering, one_server
from .tasks import DONE, EXTENSION, NEEDS_TASKS, STARTED, state
from .test_bridged_calls import on_a_stateless_server

pytestmark = needs("extras.mcp", "mcp.elicitation")

ROUNDS = [("s", ""), (None, "a"), ("s", "a"), ("t", "bc"), ("", "ab")]
"""Each round has a state or none, and one letter for the key of each question."""
SAMPLE = "sampling/createMessage"
_ids = count()


def questions(keys):
    asked = {key: {"method": ELICIT, "params": QUESTIONS[ELICIT] | {"message": key}} for key in keys}
    return {"inputRequests": asked} if keys else {}


def a_round(given, keys):
    return (
        {"resultType": "input_required"}
        | questions(keys)
        | ({} if given is None else {"requestState": given})
    )


class User:
    """Gives a new answer each time that a question is put again."""

    def __init__(self):
        self._times = Counter()

    def answer(self, key):
        self._times[key] += 1
        return {"action": "accept", "content": {"name": f"{key}{self._times[key]}"}}

    def behind(self, mcp):
        mcp.answers = answering(ELICIT)
        mcp.answer_to = lambda question: {"result": self.answer(question["params"]["message"])}
        return mcp


def check_rounds(mcp, toolbox, method, rounds):
    """Let the server ask in these rounds. Each repetition must be the request with that round's input."""
    server, user, own = toolbox.servers["box"], User(), {"example.org/own": 1}
    script, params = {
        "tools/call": lambda: ("echo", {"name": mcp.tool("box.echo")["name"], "arguments": {"x": 1}}),
        "prompts/get": lambda: (
            method,
            {"name": mcp.entry("box.greet", "prompts")["name"], "arguments": {"who": "Zoé"}},
        ),
        "resources/read": lambda: (method, {"uri": mcp.uri("box.today")}),
    }[method]()
    earlier = len(server.requests(method))
    toolbox.script(f"box.{script}", *(a_round(*each) for each in rounds))

    reply = User().behind(mcp).with_input(mcp.request(method, params | {"_meta": own}))

    assert reply.ending == "success"
    sent = [each["params"] for each in server.requests(method)[earlier:]]
    expected = [(given, {key: user.answer(key) for key in keys}) for given, keys in [(None, ""), *rounds]]
    assert [(each.get("requestState"), each.get("inputResponses") or {}) for each in sent] == expected
    kept = [(each.get("arguments"), each["_meta"].get("example.org/own")) for each in sent]
    assert kept == [(params.get("arguments"), 1)] * len(sent), "each round has the request's own parameters"


each_kind_of_request = each(
    "method, sequences",
    tool=("tools/call", list(product(ROUNDS, repeat=2))),
    prompt=needing(("prompts/get", [ROUNDS, ROUNDS[:0:-1]]), "mcp.prompts"),
    resource=needing(("resources/read", [ROUNDS, ROUNDS[:0:-1]]), "mcp.resources"),
)


@clause("BRIDGE-1")
@on_a_stateless_server
@each_kind_of_request
def test_each_repetition_has_the_input_of_its_own_round_alone(connect, toolbox, method, sequences):
    mcp = connect(answers=answering(ELICIT))

    for rounds in sequences:
        check_rounds(mcp, toolbox, method, rounds)


@clause("RELAY-23")
@on_a_stateless_server
@each_kind_of_request
def test_a_stateless_clients_rounds_pass_as_they_are(connect, toolbox, method, sequences):
    mcp = connect(STATELESS, answering(ELICIT))

    for rounds in sequences:
        check_rounds(mcp, toolbox, method, rounds)


@clause("BRIDGE-1")
@on_a_stateless_server
def test_a_task_may_follow_rounds_and_ask_in_rounds_of_its_own(connect, toolbox):
    mcp, server = User().behind(connect()), toolbox.servers["box"]
    earlier = len(server.requests("tasks/update"))
    toolbox.script("box.ping", NEEDS_TASKS, a_round("s", "a"), STARTED)
    # A server goes on showing a question until it has taken the answer into account.
    polls = [state("input_required", **questions(keys)) for keys in ("b", "bc", "bcd", "cdef", "")]
    toolbox.script("box.tasks/get", *polls, DONE)
    toolbox.script("box.tasks/update", {}, {}, {}, {})

    assert mcp.call("box.ping").text == "done"

    updates = [each["params"] for each in server.requests("tasks/update")[earlier:]]
    given = [each["inputResponses"] for each in updates]
    assert given[:3] == [{key: User().answer(key)} for key in "bcd"]
    together = {key: answer for each in given[3:] for key, answer in each.items()}
    assert together == {key: User().answer(key) for key in "ef"}
    declared = [each[META + "clientCapabilities"] for each in (toolbox.log[-1].meta, updates[-1]["_meta"])]
    assert [each.get("extensions") for each in declared] == [EXTENSION["extensions"]] * 2
    assert ["elicitation" in each for each in declared] == [True, True], "the client's capabilities stay"


def asks(*then):
    """Return the id of a question that a server with a session puts, and the steps that begin with it."""
    id = f"round-{next(_ids)}"
    return id, (Sends(ELICIT, QUESTIONS[ELICIT], id), *then)


def repeated(mcp, asking, answer=ANSWERS[ELICIT], **changes):
    """Repeat a stateless client's request with its answer, and do not wait for the response."""
    given = dict.fromkeys(asking.result.get("inputRequests", ()), answer)
    retry = {"inputResponses": given, "requestState": asking.result.get("requestState")}
    return mcp.request(asking.method, asking.params | retry | changes, wait=False)


def answer_to(mcp, toolbox, id):
    def responses():
        return [each for each in toolbox.servers["box"].received if each.get("id") == id]

    mcp.wait_for("a response to the server", responses)
    return responses()[0].get("result")


def for_a_stateless_client(case):
    return configured(one_server)(needs("mcp.stateless", "mcp.translation")(case))


@clause("MCPX-53")
@for_a_stateless_client
@needs("mcp.progress", "mcp.logging")
def test_each_repetition_hears_what_it_asks_to_hear(connect, toolbox):
    mcp, gates = connect(STATELESS, answering(ELICIT)), [Gate(), Gate()]
    said = [(Progress(step), Log("info", step), Log("error", -step)) for step in (1, 2, 3)]
    (first, opening), (second, middle) = asks(gates[0], *said[1]), asks(gates[1], *said[2])
    toolbox.script("box.ping", (*said[0], *opening, *middle))
    reply = mcp.call("box.ping", token="p1", meta={META + "logLevel": "error"})

    def heard():
        reports, logs = (reply.notifications(f"notifications/{kind}") for kind in ("progress", "message"))
        return [(each["progressToken"], each["progress"]) for each in reports], [
            each["data"] for each in logs
        ]

    rounds, metas = [heard()], [{"progressToken": "p2", META + "logLevel": "info"}, {}]
    for id, gate, meta in zip((first, second), gates, metas, strict=True):
        answer = User().answer(id)
        reply = repeated(mcp, reply, answer, _meta=meta)
        assert answer_to(mcp, toolbox, id) == answer
        gate.open()
        rounds.append(heard())

    assert rounds == [([("p1", 1)], [-1]), ([("p2", 2)], [2, -2]), ([], [])]
    assert (reply.text, len(toolbox.calls)) == ("pong", 1)


@clause("MCPX-4")
@for_a_stateless_client
def test_the_cancellation_of_a_repetition_reaches_the_tool(connect, toolbox):
    mcp = connect(STATELESS, answering(ELICIT))
    id, steps = asks(gate := Gate())
    toolbox.script("box.ping", steps)
    reply = repeated(mcp, mcp.call("box.ping"))
    answer_to(mcp, toolbox, id)

    mcp.cancel(reply)

    try:
        toolbox.wait_for_cancellation(toolbox.log[0])
    finally:
        gate.open()
    mcp.wait_for("the end of the call", lambda: toolbox.log[0].finished)


@clause("MCPX-53")
@for_a_stateless_client
@needs("mcp.prompts", "mcp.resources")
@each("method", tool="tools/call", prompt="prompts/get", resource="resources/read")
def test_a_request_state_brings_only_the_result_of_its_own_request(connect, toolbox, method):
    mcp = connect(STATELESS, answering(ELICIT))
    script, key, kind, names, result = {
        "tools/call": ("echo", "name", "tools", ("echo", "ping"), {"content": [block("R1")]}),
        "prompts/get": (
            method,
            "name",
            "prompts",
            ("greet", "dialogue"),
            {"messages": [], "description": "R1"},
        ),
        "resources/read": (
            method,
            "uri",
            "resources",
            ("today", "tomorrow"),
            {"contents": [{"uri": "note://box/today", "text": "R1"}]},
        ),
    }[method]
    own, other = ({key: mcp.entry(f"box.{name}", kind)[key]} for name in names)
    toolbox.script(f"box.{script}", asks(gate := Gate(), result)[1])
    asking = mcp.request(method, own)
    gate.open()

    replies = [repeated(mcp, asking, **params).response for params in (other, own)]

    assert ["R1" in str(each) for each in replies] == [False, True]


FORM, PAGE = QUESTIONS[ELICIT], {"mode": "url", "message": "Sign in.", "url": "https://example.org/"}
KINDS = {
    "form": (ELICIT, FORM),
    "named form": (ELICIT, FORM | {"mode": "form"}),
    "url": (ELICIT, PAGE),
    "sampling": (SAMPLE, QUESTIONS[SAMPLE]),
    "tools": (SAMPLE, QUESTIONS[SAMPLE] | {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}),
}
DECLARATIONS = [
    ({"elicitation": {}}, ["form", "named form"]),
    ({"elicitation": {"url": {}}, "sampling": {"context": {}}}, ["url", "sampling"]),
    ({"elicitation": {"form": {}}, "sampling": {}}, ["form", "named form", "sampling"]),
    ({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}}, list(KINDS)),
    ({"roots": {}}, []),
]


@clause("MCPX-54")
@needs("mcp.sampling")
@on_a_stateless_server
def test_a_client_is_asked_exactly_what_it_has_declared(connect, toolbox):
    for declared, kinds in DECLARATIONS:
        mcp, asked = connect(answers=answering(ELICIT, SAMPLE)), []
        mcp.declared = declared
        for kind, (method, params) in KINDS.items():
            since, question = len(mcp.inbox), {"q": {"method": method, "params": params}}
            toolbox.script("box.ping", {"resultType": "input_required", "inputRequests": question})
            mcp.call("box.ping")
            asked += [kind] * len(mcp.received(method, since))

        assert asked == kinds
        assert all("elicitationId" in each for each in mcp.received(ELICIT) if "url" in each), (
            "a client with a session gets an id with each URL"
        )
