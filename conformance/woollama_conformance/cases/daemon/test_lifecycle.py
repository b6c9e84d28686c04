import signal
import socket
import stat

from woollama_fixtures import STALL, says

from .. import clause, each

signals = each("number", sigterm=signal.SIGTERM, sigint=signal.SIGINT)

STALE = "127.0.0.1:1 and more that is longer than any address"


def published(target):
    """Wait until this router has written the address file, and return its content."""

    def line():
        text = target.address_file.read_text().strip() if target.address_file.exists() else ""
        return text if text != STALE else None

    return target.poll("the address file", line)


@clause("LIFE-1")
def test_the_address_file_names_the_address_asked_for(sandbox, router):
    assert published(sandbox) == router.address


@clause("LIFE-1")
@each("asked", default=None, host_alone="127.0.0.1", port_alone=":0")
def test_the_address_file_names_a_free_port_on_loopback(target, asked):
    process = target.spawn(env={"WOOLLAMA_ADDRESS": asked})

    address = published(target)

    assert address.startswith("127.0.0.1:")
    assert "fake/m" in target.connect(process, address).models()


@clause("LIFE-2")
def test_the_socket_serves_a_stream(sandbox, router, provider):
    provider.script(says("a", "b"))

    assert sandbox.over_the_socket(router).chat("fake/m", stream=True).text == "ab"


@clause("LIFE-3")
def test_the_socket_is_private(sandbox, router):
    sandbox.over_the_socket(router).models()

    assert stat.filemode(sandbox.socket_file.stat().st_mode) == "srw-------"


@clause("LIFE-4")
def test_stale_files_are_replaced(target):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(target.socket_file))
    target.address_file.write_text(f"{STALE}\n")

    router = target.start()

    assert "fake/m" in target.over_the_socket(router).models()
    assert published(target) == router.address


@clause("LIFE-5")
def test_a_second_router_is_refused(target):
    first = target.start()
    client = target.over_the_socket(first)

    assert target.run().status != 0
    assert published(target) == first.address
    assert "fake/m" in client.models()


@clause("LIFE-6")
@signals
def test_a_signal_ends_an_idle_router(target, number):
    router = target.start()
    assert "fake/m" in router.models()

    router.process.stop(number)

    assert router.get("/v1/models").broken


@clause("LIFE-7")
def test_an_idle_router_takes_its_socket_along(target):
    router = target.start()
    target.over_the_socket(router)

    status = router.process.stop()

    assert status == 0, "the router exits with 0"
    assert not target.socket_file.exists(), "the socket is removed"


@clause("LIFE-7")
@signals
def test_a_signal_ends_a_busy_router_cleanly(target, provider, number):
    router = target.start()
    provider.script(says("a", STALL))
    reply = target.over_the_socket(router).chat("fake/m", stream=True, wait=False)
    reply.wait_for_text("a")

    status = router.process.stop(number)

    assert status == 0, "the router exits with 0"
    assert not target.socket_file.exists(), "the socket is removed"
    assert reply.ending == "failure"


@clause("LIFE-8")
def test_a_port_that_is_taken_is_a_failure(target):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = target.spawn(env={"WOOLLAMA_ADDRESS": f"127.0.0.1:{taken.getsockname()[1]}"})

        assert process.wait(target.launch.time_to_start) != 0


@clause("LIFE-9")
def test_a_missing_runtime_folder_is_created(target):
    target.runtime_dir.rmdir()

    router = target.start()

    assert published(target) == router.address


@clause("LIFE-11")
def test_a_path_too_long_for_a_socket_costs_only_the_socket(target):
    router = target.start(env={"XDG_RUNTIME_DIR": str(target.mkdir("long" * 30))})

    assert "fake/m" in router.models()


@clause("LIFE-10")
def test_ipv6_loopback(target):
    address = target.free_address().replace("127.0.0.1", "[::1]")
    process = target.spawn(env={"WOOLLAMA_ADDRESS": address})

    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        assert process.wait(target.launch.time_to_start) != 0
    else:
        assert "fake/m" in target.connect(process, address).models()
        assert published(target) == address
