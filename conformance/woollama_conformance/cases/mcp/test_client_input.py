"""A server that asks the client for input: elicitation, sampling and roots."""

import json

from woollama_fixtures import Gate
from woollama_fixtures.toolbox import Asks, Sends

from ...wire.mcp import STATELESS, UNDECLARED
from .. import clause, configured, each, needing, needs
from . import overlapping
from .servers import ANSWERS, ELICIT, QUESTIONS, answering, every_question, one_server, question

pytestmark = configured(one_server)


@clause("RELAY-19")
@every_question
def test_a_question_and_its_answer_pass(connect, method):
    (mcp := connect(answers=answering(method))).listen()

    reply = mcp.call("box.ask", question(method))

    assert reply.ending == "success"
    assert json.loads(reply.text) == ANSWERS[method]
    assert {key: mcp.received(method)[-1].get(key) for key in QUESTIONS[method]} == QUESTIONS[method]


@clause("RELAY-19")
@each(
    "method, response, told",
    declined=needing((ELICIT, {"result": {"action": "decline"}}, "decline"), "mcp.elicitation"),
    refused=needing(
        ("sampling/createMessage", {"error": {"code": -1, "message": "E1"}}, "E1"), "mcp.sampling"
    ),
)
def test_a_users_no_reaches_the_server(connect, method, response, told):
    (mcp := connect(answers={method: response})).listen()

    assert told in mcp.call("box.ask", question(method)).text


@clause("RELAY-20")
@every_question
def test_a_question_goes_to_the_caller_and_not_to_an_idle_client(connect, method):
    clients = [connect(answers=answering(method)) for _ in range(3)]
    for client in clients:
        client.call("box.ping")
        client.listen()
    before, caller, after = clients
    earlier = {client: len(client.inbox) for client in clients}

    def misdirected():
        return [asked for client in (before, after) for asked in client.received(method, earlier[client])]

    reply = caller.call("box.ask", question(method), wait=False)
    caller.wait_for("the end of the call", lambda: misdirected() or reply.answered)

    assert misdirected() == [], "no other client is asked"
    assert reply.ending == "success"


@clause("RELAY-20")
@needs("mcp.elicitation")
@each("asking", first=0, second=1)
def test_a_question_never_goes_to_another_client_with_an_open_call(connect, toolbox, asking):
    clients, gates, replies = [connect(answers=answering(ELICIT)) for _ in range(2)], [Gate(), Gate()], []
    for position, client in enumerate(clients):
        client.listen()
        asks = [Asks(ELICIT, QUESTIONS[ELICIT])] if position == asking else []
        toolbox.script("box.ping", (gates[position], *asks))
        replies.append(client.call("box.ping", wait=False))
        toolbox.wait_for_calls(1)
    other = clients[1 - asking]
    if len(overlapping(toolbox)) == 1:
        gates[0].open()

    gates[asking].open()
    other.wait_for("the end of the call", lambda: replies[asking].answered)
    gates[1 - asking].open()

    assert other.received(ELICIT) == [], "the other client is not asked"
    assert replies[1 - asking].text == "pong"


@clause("RELAY-22")
def test_a_client_is_not_asked_for_what_it_has_not_declared(connect, toolbox):
    (mcp := connect()).listen()

    reply = mcp.call("box.ask", question(ELICIT))

    assert mcp.received(ELICIT) == [], "the client is not asked"
    assert "accept" not in reply.text, "nobody accepts in the user's place"
    assert [call.tool for call in toolbox.log] == ["ask"]


@clause("RELAY-21")
@needs("mcp.stateless", "mcp.elicitation")
def test_a_request_of_the_older_kind_does_not_strand_a_stateless_client(connect):
    mcp = connect(STATELESS, answering(ELICIT))

    reply = mcp.with_input(mcp.call("box.ask", question(ELICIT)))

    if not reply.failed:
        assert json.loads(reply.text) == ANSWERS[ELICIT]
    assert mcp.received(ELICIT) == [], "a stateless client is sent no request"


@clause("TOOLS-12")
@each(
    "asked, allowed",
    ping=(Sends("ping", id="s1"), ["result"]),
    elicitation=(Sends(ELICIT, QUESTIONS[ELICIT], "s2"), ["result", "error"]),
)
def test_a_servers_request_is_answered(mcp, toolbox, sandbox, asked, allowed):
    toolbox.script("box.ping", (asked, gate := Gate()))
    mcp.listen()
    reply = mcp.call("box.ping", wait=False)

    def responses():
        return [message for message in toolbox.servers["box"].received if message.get("id") == asked.id]

    mcp.wait_for("a response to the server", responses)
    gate.open()

    # The server asks without regard to capabilities, so a bridge that passes that on is not at fault.
    sandbox.noticed -= {violation for violation in sandbox.noticed if violation.clause == UNDECLARED}
    assert ("result" if "result" in responses()[0] else "error") in allowed
    assert reply.text == "pong"
