"""The results as Markdown tables. Each ratio says how many times better the reference did."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from .load import Sample
from .measure import CLIENTS
from .peers import PEERS
from .results import Cell, Results
from .routers import TITLES
from .workloads import ALL, COMPARED, CROWDED, SCALED, Workload

Figure = Callable[[Workload, Cell], float | None]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{3 if abs(value) >= 1 else 2}g}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    head = [f"### {title}", "", f"| {' | '.join(header)} |", "|---" + "|--:" * (len(header) - 1) + "|"]
    return "\n".join([*head, *body, "", ""]) if body else ""


def leads(results: Results, workload: Workload) -> dict[str, float]:
    """The reference's best rate over each other router's best rate."""
    cells = results.cells.get(workload.name, {})
    rates = {name: cell.best.rate for name, cell in cells.items() if cell.best and name != "direct"}
    ours = rates.pop("reference", None)
    return {name: ours / rate for name, rate in rates.items()} if ours else {}


def markdown(results: Results) -> str:
    def added(pick: Callable[[Cell], float | None]) -> Figure:
        def figure(workload: Workload, cell: Cell) -> float | None:
            through, direct = pick(cell), pick(results.cells[workload.baseline]["direct"])
            return None if through is None or direct is None else through - direct

        return figure

    comparisons: list[tuple[str, Figure]] = [
        (f"Requests a second, {CLIENTS} clients", lambda _, cell: cell.crowd and cell.crowd.rate),
        ("Requests a second, one client", lambda _, cell: cell.alone and cell.alone.rate),
        ("CPU a request in ms, one client", lambda _, cell: cell.alone and cell.alone.cpu),
        ("Added latency at p50 in ms, one client", added(lambda cell: cell.alone and cell.alone.p50)),
        ("Added latency at p99 in ms, one client", added(lambda cell: cell.alone and cell.alone.p99)),
        ("Added time to first token in ms", added(lambda cell: cell.first_token)),
    ]
    header = list(TITLES.values())
    return "".join(
        [
            f"Measured on {results.machine}, with runs of {results.seconds:g} s.\n\n",
            table("Goals", ["", "Goal", "Measured", "Met"], _goals(results)),
            *(
                table(title, ["", *header], _compared(results, figure, title.startswith("Requests")))
                for title, figure in comparisons
            ),
            table("Start-up and memory", ["", *header], _footprints(results)),
            table(
                "Ten times the size",
                ["", "Size", "CPU in ms", "Size", "CPU in ms", "Growth"],
                _scaled(results),
            ),
            table(CROWDED.title, ["", "p50 in ms", "p99 in ms"], _crowded(results)),
            *(f"- {line}\n" for line in _failures(results)),
        ]
    ).rstrip()


def _row(values: dict[str, float | None], more_is_better: bool = False) -> Iterator[str]:
    ours = values.get("reference")
    for name in TITLES:
        if (value := values.get(name)) is None:
            yield ""
        elif name == "reference" or not ours or min(ours, value) <= 0:
            yield number(value)
        else:
            yield f"{number(value)} ({number(ours / value if more_is_better else value / ours)}x)"


def _compared(results: Results, figure: Figure, more_is_better: bool) -> Iterator[list[str]]:
    for workload in COMPARED:
        cells = results.cells.get(workload.name, {})
        values = {name: figure(workload, cell) for name, cell in cells.items() if name in TITLES}
        if any(row := list(_row(values, more_is_better))):
            yield [workload.title, *row]


def _footprints(results: Results) -> Iterator[list[str]]:
    titles = {
        "start_ms": "Launch to first answer, ms",
        "idle_mb": "Resident then, MB",
        "loaded_mb": f"Resident after chats from {CLIENTS} clients, MB",
    }
    for field, title in titles.items() if results.footprints else ():
        yield [title, *_row({name: getattr(one, field) for name, one in results.footprints.items()})]


def _alone(results: Results, workload: str, router: str = "reference") -> Sample | None:
    return results.cells.get(workload, {}).get(router, Cell()).alone


def _scaled(results: Results) -> Iterator[list[str]]:
    for title, (small, large) in SCALED.items():
        if (one := _alone(results, small.name)) and (ten := _alone(results, large.name)):
            growth = f"{number(ten.cpu / one.cpu)}x"
            yield [title, small.title, number(one.cpu), large.title, number(ten.cpu), growth]


def _crowded(results: Results) -> Iterator[list[str]]:
    cell = results.cells.get(CROWDED.name, {}).get("reference", Cell())
    for title, sample in (("The turn", cell.alone), ("Another client's chat meanwhile", cell.bystander)):
        if sample:
            yield [title, number(sample.p50), number(sample.p99)]


def _failures(results: Results) -> Iterator[str]:
    for name, cells in results.cells.items():
        for router, cell in cells.items():
            if cell.failure:
                why = ascii(cell.failure[:120].replace("`", "'"))[1:-1]
                yield f"{TITLES.get(router, router)} failed on {ALL[name].title}: `{why}`"


def _goals(results: Results) -> Iterator[list[str]]:
    def at_least(title: str, goal: float, value: float) -> list[str]:
        return [title, f"at least {goal}x", f"{number(value)}x", "yes" if value >= goal else "**no**"]

    def at_most(title: str, goal: float, value: float, unit: str = "x") -> list[str]:
        return [
            title,
            f"at most {goal}{unit}",
            f"{number(value)}{unit}",
            "yes" if value <= goal else "**no**",
        ]

    for workload in COMPARED:
        if rivals := {name: lead for name, lead in leads(results, workload).items() if name in PEERS}:
            fastest = min(rivals, key=rivals.__getitem__)
            yield at_least(f"{workload.title}: rate against {TITLES[fastest]}", 2, rivals[fastest])
    for workload in (ALL["chat"], ALL["stream"]):
        for name, goal in (("litellm", 25), ("woollama", 50)):
            if lead := leads(results, workload).get(name):
                yield at_least(f"{workload.title}: rate against {TITLES[name]}", goal, lead)
        if (ours := _alone(results, workload.name)) and (floor := _alone(results, workload.name, "floor")):
            yield at_most(f"{workload.title}: CPU against the {TITLES['floor']}", 1.5, ours.cpu / floor.cpu)
    for name in ("native-stream", "responses-stream"):
        if ours := _alone(results, name):
            yield at_most(f"{ALL[name].title}: CPU a chunk", 10, ours.cpu * 1e3 / 200, " µs")
    if {"reference", "woollama"} <= (prints := results.footprints).keys():
        share = prints["reference"].start_ms / prints["woollama"].start_ms
        yield at_most(f"Launch to first answer against {TITLES['woollama']}", 0.5, share)
