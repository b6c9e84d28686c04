"""The results as one Markdown table."""

from . import goals
from .results import Cell, Results
from .routers import TITLES


def markdown(results: Results) -> str:
    routers = [name for name in TITLES if any(name in cells for cells in results.cells.values())]
    rows = [
        ["Workload", *(TITLES[name] for name in routers), "Goal"],
        ["---", *["--:"] * len(routers), "---"],
        *(
            [f"`{workload}`", *(_figure(cells.get(name)) for name in routers), _verdict(results, workload)]
            for workload, cells in results.cells.items()
        ),
    ]
    loads = f"{min(results.loads):.0f} to {max(results.loads):.0f}"
    heading = f"CPU milliseconds a request, on {results.machine}, at a load average of {loads}."
    return "\n".join([heading, "", *(f"| {' | '.join(row)} |" for row in rows)])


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
    return f"{_two_digits(limit)}, {'met' if cost <= limit else '**missed**'}"
