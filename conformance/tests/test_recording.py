import json
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from woollama_conformance import files
from woollama_conformance.cli import main
from woollama_conformance.recording import SHIPPED, Recording, as_text, load, replaced
from woollama_conformance.recording.answer import Answer, read
from woollama_fixtures import CLOSE, INSIDE_CHARACTERS, Pause, Response, call, refuses, says
from woollama_fixtures.dialects import ENDPOINTS
from woollama_fixtures.http import SSE
from woollama_fixtures.journal import Journal
from woollama_fixtures.prompts import Prompt
from woollama_fixtures.provider import Provider

KEY = "sk-Zq81/Lm04+Xw57-Rt29"
quickly = settings(derandomize=True, max_examples=150, deadline=None)


@pytest.fixture
def provider(tmp_path):
    provider = Provider(Journal(), tmp_path)
    yield provider
    provider.close()


@pytest.fixture
def record(provider, tmp_path):
    """Give a function that runs `record`. By default it records one streamed request."""
    request = tmp_path / "one.json"
    request.write_text(
        '\ufeff{"model": "m",\r\n "messages": [{"role": "user", "content": "hi"}], "stream": true}'
    )

    def record(*arguments, url=f"{provider.url}/v1", key=KEY):
        arguments = ["record", url, "--out", tmp_path / "a folder", *(arguments or ["--request", request])]
        result = CliRunner().invoke(main, [*map(str, arguments), "--key-env", "K"], env={"K": key})
        result.files = "".join(path.read_text() for path in tmp_path.glob("a folder/*"))
        result.recordings = load(tmp_path / "a folder") if result.files else {}
        return result

    return record


def cut(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), len(data)])]


def holds_part_of(secret, text):
    return [secret[at : at + 8] for at in range(len(secret) - 7) if secret[at : at + 8] in text]


@quickly
@given(st.lists(st.binary()))
def test_any_bytes_survive_the_file_with_their_boundaries(tmp_path_factory, chunks):
    path = tmp_path_factory.getbasetemp() / "bytes.json"
    fields = {"version": 1, "dialect": "openai", "request": {}, "status": 500, "headers": {}}

    files.write(path, Recording(**fields, chunks=as_text(chunks)))

    assert files.read(path, Recording).writes == chunks


@quickly
@given(st.text("ab.").map(str.encode), st.lists(st.integers(0, 20)))
def test_replacing_does_not_depend_on_the_boundaries(data, places):
    chunks = replaced(cut(data, places), {b"aba": b"X"})

    assert (b"".join(chunks), len(chunks)) == (data.replace(b"aba", b"X"), len(places) + 1)


@quickly
@given(
    st.sampled_from([ENDPOINTS["chat"], ENDPOINTS["ollama"]]),
    st.booleans(),
    st.lists(st.text()),
    st.lists(st.tuples(st.sampled_from("fg"), st.dictionaries(st.text(), st.integers()))),
    st.sampled_from(["each", "none", "zero", "from_one"]),
    st.sampled_from(["first", "every", "blank"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_reader_finds_what_the_fake_said(dialect, stream, deltas, calls, index, header, newline):
    request = {"model": "m", "stream": stream, "stream_options": {"include_usage": True}}
    parts = [call(name, fragments=cut(json.dumps(arguments), [1])) for name, arguments in calls]
    turn = says(*deltas, *parts).styled(call_index=index, call_header=header, newline=newline)

    body = dialect.render(turn.bound_to(Prompt([])), request).body

    expected = Answer("".join(deltas), calls, turn.finish, turn.usage)
    assert read(body if isinstance(body, bytes) else b"".join(body)) == expected


@pytest.mark.parametrize("path", ["/v1", "/v1/", "/v1/chat/completions", "/api/chat"])
def test_the_standard_requests_are_recorded(record, provider, path):
    provider.always(lambda asked: says("a") if asked.json["model"] == "m" else refuses(404, "no model"))

    result = record("--model", "m", url=provider.url + path)

    answers = [recording.answer for recording in result.recordings.values()]
    assert [answer.text or answer.error for answer in answers] == ["a"] * 8 + ["no model"] * 2
    assert {request.headers["authorization"] for request in provider.requests} == {f"Bearer {KEY}"}


def test_boundaries_inside_characters_and_a_broken_connection_are_kept(record, provider):
    provider.script(says("é🙂", Pause(), CLOSE).styled(cut=INSIDE_CHARACTERS))

    recording = record().recordings["one"]

    assert (recording.writes, recording.broken) == (provider.request.sent, True)


@pytest.mark.parametrize(
    "echo",
    [
        KEY,
        f"{KEY[:10]}...{KEY[-8:]}",
        KEY.replace("/", r"\/").replace("+", r"\u002B"),
        KEY.replace("/", "%2F"),
    ],
)
def test_an_echoed_key_is_masked_across_chunks(record, provider, echo):
    body = f'{{"error": {{"message": "bad key {echo}."}}}}'.encode()
    provider.script(Response(cut(body, range(1, len(body))), 401, {"retry-after": echo, "x-key": KEY}))

    result = record()

    message = result.recordings["one"].answer.error
    assert (message[:8], message[8:].strip("*.")) == ("bad key ", "")
    assert holds_part_of(KEY, result.files + result.output) == []


def test_a_short_key_is_masked_only_where_it_stands_alone(record, provider):
    provider.script(says("x is next"))

    recording = record(key="x").recordings["one"]

    assert (recording.answer.text, recording.headers) == ("* is next", SSE)


def test_cookies_and_secrets_in_the_url_are_masked(record, provider):
    secrets = ["cookie-4471-x", "query-9034-y", "password-2216-z"]
    headers = {"set-cookie": f"s={secrets[0]}; Path=/"}
    provider.script(lambda asked: refuses(401, f"{secrets} {asked.headers['authorization']}", headers))

    result = record(url=f"{provider.url}/v1?key={secrets[1]}".replace("//", f"//me:{secrets[2]}@"))

    secrets.append(provider.request.headers["authorization"].split()[1])
    assert (result.recordings["one"].status, provider.request.query) == (401, {"key": [secrets[1]]})
    assert [holds_part_of(secret, result.files + result.output) for secret in secrets] == [[]] * 4


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (says(*KEY), "spells out a secret"),
        (refuses(401, f"bad key {KEY}"), "401"),
        (Response(b"<html>", headers=SSE), "Check the URL"),
        (Response(b'{"choices": 3}'), "not a chat completion"),
        (Response(status=307, headers={"location": f"/?key={KEY}"}), "redirects"),
        (Response(before=[CLOSE]), "did not answer"),
    ],
)
def test_nothing_is_written_when_the_first_request_goes_wrong(record, provider, answer, words):
    provider.always(answer)

    result = record("--model", "m")

    assert (result.exit_code, result.files, holds_part_of(KEY, result.output)) == (2, "", [])
    assert words in result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "m"], "name the URL"),
        (["http://127.0.0.1/v1"], "--model"),
        (["http://127.0.0.1/v1", "--key-env", KEY], "environment variable"),
        ([f"127.0.0.1/v1?key={KEY}"], "http://"),
    ],
)
def test_bad_usage_is_explained_without_the_key(arguments, words):
    result = CliRunner().invoke(main, ["record", *arguments])

    assert (result.exit_code, words in result.output, KEY in result.output) == (2, True, False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (None, "holds no recording"),
        ({"version": 2}, "version 2"),
        ({"headers": {"a": "b\r\nc: d"}}, "$.headers"),
        ({"chunks": ['{"choices": 3}']}, "not a chat completion"),
    ],
)
def test_a_bad_folder_of_recordings_gives_no_verdict(tmp_path, change, words):
    if change:
        good = json.loads((SHIPPED / "sse/text-whole.json").read_bytes())
        (tmp_path / "bad.json").write_text(json.dumps(good | change))

    result = CliRunner().invoke(main, ["run", "--recordings", str(tmp_path)])

    assert (result.exit_code, words in result.output) == (2, True)


def test_a_router_is_judged_on_the_users_own_recording_and_can_be_again(record, provider, tmp_path):
    provider.script(says("é", call("their_tool", fragments=['{"a"', ": 1}"])).styled(cut=r"(?<=their_)"))
    record()

    def run(*command):
        subprocess.run([*command, "--json", "report.json"], cwd=tmp_path, capture_output=True)
        return json.loads((tmp_path / "report.json").read_bytes())["cases"]

    own = [sys.executable, "-m", "woollama_conformance", "run", "--recordings", "a folder", "-k", "own/one"]
    wrong = shlex.join([sys.executable, str(Path(__file__).with_name("miniature.py")), "agreeable"])

    right = {(case["clause"], case["outcome"]) for case in run(*own)}
    failed = next(case for case in run(*own, "--cmd", wrong) if case["clause"] == "REPLAY-1")
    again = run(*shlex.split(failed["failure"]["rerun"]))

    assert right == {("REPLAY-1", "passed"), ("REPLAY-4", "passed")}
    assert (failed["id"], "failed") in [(case["id"], case["outcome"]) for case in again]
