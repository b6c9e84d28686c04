"""An offline contract suite and differential oracle for woollama-style routers.

    contract/           clauses, areas, features, profiles and sources, as TOML, and what a run claims
    target/             a driver for each kind of target, and a sandbox with its folders, processes and fakes
    client/             raw HTTP and JSON-RPC
    dialects/           the client's side of each dialect
    routes/             the routes, what each cannot carry, and the properties that hold on all of them
    wire/               checks of framing, schema and event order, without I/O
    cases/, live/       the offline cases, and those on real programs
    oracle/             generates, plays, judges and shrinks sessions
    real_clients/       what real clients sent
    recording/          what real providers sent
    plugin/, runner.py  runs the cases under pytest, ignoring the caller's pytest configuration
    verdict/            case ids, baselines and the verdict
    reports/            the terminal, HTML, JUnit and the scoreboard
    commands/           the subcommands

`woollama_fixtures` has the fakes, the provider's side of each dialect and the neutral model. Every fake runs
on threads of the test process, and notes its traffic in one journal. When a router launches a tool server or
`claude`, it gets a small program that connects back to the fake. So a case can script and pause a child
process too.
"""
