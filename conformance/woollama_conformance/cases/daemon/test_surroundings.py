"""The router as another program's child: under a service manager, and under an MCP client."""

import os
import re
import shlex
import signal

from woollama_fixtures import says

from ...target import Config, recipe
from .. import clause, needs
from ..mcp import spawn_on_stdio


@clause("LIFE-14")
def test_an_unread_log_stops_nothing_and_the_umask_is_kept(target, provider):
    # Each tool that no server offers draws a warning with the recipe's name, which makes 3 MB of log.
    noisy = {"r" * 30_000: recipe(tools=[f"nowhere.t{number}" for number in range(100)])}
    made = target.home / "made"
    target.configure(Config(recipes=noisy, servers={"s": {"command": "mkdir", "args": [str(made)]}}))
    os.mkfifo(pipe := target.home / "log")
    log = target.cleanup.enter_context(os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", 0))
    script = 'umask 027 && exec "$@" 2>"$0"'
    command = ["/bin/sh", "-c", script, str(pipe), *shlex.split(target.launch.command)]
    address = target.free_address()
    router = target.connect(target.execute(command, {"WOOLLAMA_ADDRESS": address}), address)
    provider.always(says("ok"))
    written = bytearray()

    def has_counted_the_dropped_lines():
        while more := log.read(1 << 16):
            written.extend(more)
        return re.search(
            rb"\d+ .{,40}dropped|dropped.{,40}\d", b"\n".join(each[:200] for each in written.splitlines())
        )

    assert router.chat("fake/m").text == "ok", "it serves while nobody reads its log"
    target.poll("the tool server to run", made.exists)
    assert oct(made.stat().st_mode & 0o777) == "0o750", (
        "a tool server has the umask that the router was given"
    )
    # A router that logs to stdout has had a reader all along.
    target.poll(
        "the log to count the lines that it dropped",
        lambda: has_counted_the_dropped_lines() or "nowhere.t99" in router.process.stdout,
    )


@clause("HARD-42")
@needs("mcp.stdio", "mcp.chat")
def test_sighup_reloads_a_router_on_stdio(target, provider):
    process, mcp = spawn_on_stdio(target)
    mcp.open()
    provider.always(says("ok"))

    # The first files take long to read, so the second signal is likely to come during the first reload.
    for providers, recipes in (
        ({}, {"slow": recipe(system="word " * 40_000)}),
        ({"added": {}}, {"new": recipe("added/m")}),
    ):
        for name, text in Config(providers, recipes).files(provider).items():
            (draft := target.home / name).write_text(text)
            draft.replace(target.config_dir / name)
        process.send_signal(signal.SIGHUP)
        assert mcp.request("ping").ending == "success", "the session goes on"

    mcp.until("the new recipe to run on the new provider", lambda: not mcp.chat("new").failed)
    assert list(target.runtime_dir.iterdir()) == [], (
        "it leaves the runtime folder to a router that serves HTTP"
    )
