"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import median

from . import goals
from .results import Cell, Results
from .routers import TITLES
from .workloads import ALL


def markdown(results: Results) -> str:
    return "\n\n".join(filter(None, [_costs(results), _mcp_rates(results), _footprints(results)]))


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table under its heading, or "" if it has no rows."""
    if not (rows := list(rows)):
        return ""
    alignments = ["---" if at == 0 or column == "Goal" else "--:" for at, column in enumerate(columns)]
    return "\n".join([heading, "", *(f"| {' | '.join(row)} |" for row in [columns, alignments, *rows])])


def _costs(results: Results) -> str:
    routers = [name for name in TITLES if any(name in cells for cells in results.cells.values())]
    return _table(
        f"CPU milliseconds a request, on {results.machine}. The median load average was"
        f" {median(results.loads):.0f}, and the rounds of a typical figure differ by {results.spread:.0%}.",
        ["Workload", *(TITLES[name] for name in routers), "Goal"],
        (
            [f"`{workload}`", *(_figure(cells.get(name)) for name in routers), _verdict(results, workload)]
            for workload, cells in results.cells.items()
        ),
    )


def _mcp_rates(results: Results) -> str:
    routers = ("reference", "woollamad", "floor")

    def row(workload: str) -> list[str]:
        own, rival, floor = (results.cells[workload].get(name, Cell()).rate for name in routers)
        figures = [_two_digits(rate) if rate else "" for rate in (own, rival, floor)]
        if not own or not rival:
            return [f"`{workload}`", *figures, ""]
        verdict = "met" if own >= goals.MCP_RATE * rival else "**missed**"
        return [f"`{workload}`", *figures, f"{_two_digits(own / rival)} times, {verdict}"]

    return _table(
        "MCP requests a second.",
        ["Workload", *(TITLES[name] for name in routers), "Goal"],
        (row(workload) for workload in results.cells if ALL[workload].client == "mcp"),
    )


def _footprints(results: Results) -> str:
    titles = {
        "seconds_to_start": "Seconds until it answers",
        "megabytes_at_start": "MiB then",
        "megabytes_at_end": "MiB after its workloads",
    }
    footprints = results.footprints
    rows = [
        [title, *(_two_digits(getattr(each, field)) for each in footprints.values())]
        for field, title in titles.items()
        if footprints
    ]
    if sessions := results.session_kilobytes:
        figures = (f"{sessions[name]:.0f}" if name in sessions else "" for name in footprints)
        rows.append(["KiB for an idle MCP session", *figures])
    return _table("Start-up and resident memory.", ["", *(TITLES[name] for name in footprints)], rows)


def _two_digits(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _figure(cell: Cell | None) -> str:
    if cell is None:
        return ""
    return _two_digits(cell.cpu_ms) if cell.cpu_ms else "failed"


def _verdict(results: Results, workload: str) -> str:
    limit, cost = goals.limit(results, workload), results.costs(workload).get("reference")
    if not limit or not cost:
        return ""
    if cost <= limit:
        return f"{_two_digits(limit)}, met"
    is_out_of_reach = limit < (goals.floor(results, workload) or 0)
    return f"{_two_digits(limit)}, **missed**{', below the bare relay' if is_out_of_reach else ''}"
