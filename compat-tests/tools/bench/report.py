"""Comparisons as a Markdown table and as a chart."""

from collections.abc import Sequence
from html import escape

from tools.bench.figure import Comparison, Figure


def _time(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def amount(figure: Figure) -> str:
    if figure.unit == "seconds":
        return _time(figure.value)
    return (
        f"{figure.value / 2**20:,.0f} MiB" if figure.unit == "bytes" else f"{figure.value:,.0f}/s"
    )


def table(comparisons: Sequence[Comparison]) -> str:
    has_latency = any(each.rookery.p99_seconds for each in comparisons)
    heading = [
        "",
        "Rookery",
        "ZooKeeper",
        "Ratio",
        "Goal",
        *["p99 of each"] * has_latency,
        "Tuning",
    ]
    lines = [heading, ["---", *["--:"] * (len(heading) - 2), "---"]]
    for each in comparisons:
        sides, goal = (each.rookery, each.zookeeper), each.rookery.goal
        missed = "" if each.ratio >= goal else ", missed"
        latency = ", ".join(_time(side.p99_seconds) for side in sides if side.p99_seconds)
        cells = [
            each.rookery.title,
            *map(amount, sides),
            f"{each.ratio:.1f}x",
            f"{goal:g}x{missed}",
        ]
        lines.append([*cells, *[latency] * has_latency, each.tuning])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def chart(comparisons: Sequence[Comparison]) -> str:
    """A bar for each ratio, with a line at ZooKeeper and a tick at the goal."""
    left, width, step, top = 340, 400, 24, 40
    scale = width / max(max(each.ratio, each.rookery.goal) for each in comparisons)
    bottom = top + step * len(comparisons)
    shapes = []
    for index, each in enumerate(comparisons):
        y, goal = top + step * index, left + each.rookery.goal * scale
        title, length = escape(each.rookery.title), each.ratio * scale
        end = max(goal, left + length)
        shapes += [
            f'<text x="{left - 8}" y="{y + 14}" text-anchor="end">{title}</text>',
            f'<rect x="{left}" y="{y + 2}" width="{length:.0f}" height="16" fill="#4c8fe0"/>',
            f'<path d="M{goal:.0f} {y}v20" stroke="#b85c00" stroke-width="2"/>',
            f'<text x="{end + 6:.0f}" y="{y + 14}">{each.ratio:.1f}x</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-20 0 820 {bottom + 12}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect x="-20" width="100%" height="100%" fill="#fff"/>',
            '<text x="400" y="22" text-anchor="middle">Rookery as a multiple of tuned ZooKeeper'
            " (the dashed line). Orange ticks are the goals.</text>",
            *shapes,
            f'<path d="M{left + scale:.0f} {top - 4}V{bottom + 4}"'
            ' stroke="#000" stroke-dasharray="3"/>',
            "</svg>\n",
        ]
    )
