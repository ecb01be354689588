"""The benchmark's results as Markdown tables and an SVG chart."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape

from engines import ORT, PEERS, WEFTNN

# Its time is the cost of a call, so the means leave it out.
CALL_OVERHEAD_MODEL = "mlp"


@dataclass
class Figures:
    seconds: float
    first_result: float
    memory_mib: float
    error: float


@dataclass
class Result:
    """One model at one thread count."""

    model: str
    threads: int
    flops: float
    quantised: bool
    figures: dict[str, Figures] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def family(self) -> str:
        """The models that it is averaged with."""
        if not self.quantised:
            return "float"
        return "quantised, full range" if self.model.endswith("_full_range") else "quantised"

    def lead(self, rivals: Sequence[str], quantity: str = "seconds") -> float | None:
        """The best rival's figure over weftnn's, so that above 1 is in weftnn's favour."""
        theirs = [getattr(self.figures[name], quantity) for name in rivals if name in self.figures]
        if not theirs or WEFTNN not in self.figures:
            return None
        return min(theirs) / getattr(self.figures[WEFTNN], quantity)


def number(x: float | None) -> str:
    return "-" if x is None else f"{x:.0f}" if x >= 99.95 else f"{x:#.3g}"


def ratio(x: float | None) -> str:
    return "-" if x is None else f"{x:.2f}x"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [headings, *rows]
    widths = [max(4, *(len(row[k]) for row in cells)) for k in range(len(headings))]
    cells.insert(1, ["-" * (w - 1) + (":" if k else "-") for k, w in enumerate(widths)])
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cells(result: Result, columns: Sequence[str], quantity: str, scale: float) -> list[str]:
    found = (result.figures.get(name) for name in columns)
    return [number(getattr(f, quantity) * scale if f else None) for f in found]


def speed_table(results: Sequence[Result], columns: Sequence[str], peak: float) -> str:
    def share(result: Result) -> str:
        ours = result.figures.get(WEFTNN)
        known = ours and peak and not result.quantised
        return f"{result.flops / ours.seconds / peak:.0%}" if ours and known else "-"

    return table(
        ["Model", *(f"{name} (ms)" for name in columns), "vs ORT", "vs faster", "Of peak"],
        (
            [
                r.model,
                *cells(r, columns, "seconds", 1e3),
                ratio(r.lead([ORT])),
                ratio(r.lead(PEERS)),
                share(r),
            ]
            for r in results
        ),
    )


def start_up_table(results: Sequence[Result], columns: Sequence[str]) -> str:
    return table(
        ["Model", *(f"{name} (ms)" for name in columns), *(f"{name} (MiB)" for name in columns)],
        (
            [r.model, *cells(r, columns, "first_result", 1e3), *cells(r, columns, "memory_mib", 1)]
            for r in results
        ),
    )


def summary_table(results: Sequence[Result]) -> str:
    def spread(group: Sequence[Result], rivals: Sequence[str], quantity: str = "seconds") -> str:
        leads = [lead for r in group if (lead := r.lead(rivals, quantity))]
        return f"{ratio(statistics.geometric_mean(leads))} ({ratio(min(leads))})" if leads else "-"

    groups: dict[tuple[str, int], list[Result]] = {}
    for r in results:
        if r.model != CALL_OVERHEAD_MODEL and WEFTNN in r.figures:
            groups.setdefault((r.family, r.threads), []).append(r)
    return table(
        ["Models", "Threads", "Speed vs ORT", "Speed vs faster", "First result vs ORT"],
        (
            [
                f"{len(group)} {family}",
                str(threads),
                spread(group, [ORT]),
                spread(group, PEERS),
                spread(group, [ORT], "first_result"),
            ]
            for (family, threads), group in sorted(groups.items())
        ),
    )


def threads_text(threads: int) -> str:
    return f"{threads} thread{'s' * (threads != 1)}"


def markdown(results: Sequence[Result], columns: Sequence[str], peaks: dict[int, float]) -> str:
    parts = [
        f"Geometric means, with the lowest in brackets and {CALL_OVERHEAD_MODEL} left out. "
        "Above 1x, weftnn is faster.",
        summary_table(results),
    ]
    for threads, peak in peaks.items():
        group = [r for r in results if r.threads == threads]
        parts += [
            f"### Median time at {threads_text(threads)} (peak {peak / 1e9:.0f} GFLOP/s)",
            speed_table(group, columns, peak),
        ]
    most = max(peaks)
    parts += [
        f"### Time to first result and added peak memory at {threads_text(most)}",
        start_up_table([r for r in results if r.threads == most], columns),
    ]
    problems = [
        f"- {r.model}, {threads_text(r.threads)}, {name}: {problem}"
        for r in results
        for name, problem in r.problems.items()
    ]
    if problems:
        parts += ["### Left out", "\n".join(problems)]
    return "\n\n".join(parts) + "\n"


def chart(results: Sequence[Result]) -> str:
    """A bar for each model and thread count: weftnn's speed over the faster peer's."""
    left, right, top, bar, gap = 170, 690, 64, 13, 10
    colours = ("#1f6fb2", "#e08a1e", "#3a9a5b", "#8a5fb5")
    leads = [(r, lead) for r in results if (lead := r.lead(PEERS))]
    models = list(dict.fromkeys(r.model for r, _ in leads))
    counts = sorted({r.threads for r, _ in leads})
    longest = math.ceil(max([1, *(lead for _, lead in leads)]))
    row, unit = bar * len(counts) + gap, (right - left) / longest
    bottom = top + row * len(models)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'

    def box(x: float, y: float, width: float, series: int) -> str:
        fill = colours[series % len(colours)]
        return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{bar - 1}" fill="{fill}"/>'

    shapes = [text(left, 22, "weftnn's speed over the faster of ONNX Runtime and OpenVINO")]
    for k, threads in enumerate(counts):
        x = left + 100 * k
        shapes += [box(x, 34, bar, k), text(x + bar + 5, 44, threads_text(threads))]
    for k, model in enumerate(models):
        shapes.append(text(left - 8, top + row * k + (row - gap) / 2 + 4, model, "end"))
    for r, lead in leads:
        series = counts.index(r.threads)
        y = top + row * models.index(r.model) + bar * series
        label_x = left + max(lead, 1) * unit + 4
        shapes += [box(left, y, lead * unit, series), text(label_x, y + bar - 3, ratio(lead))]
    shapes += [
        f'<path d="M{left + unit:.1f} {top - 6}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>',
        text(left + unit, bottom + 14, "equal speed", "middle"),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 50}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="12" fill="#222">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
