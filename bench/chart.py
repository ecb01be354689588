"""The benchmark's results as an SVG chart."""

import math
from collections.abc import Sequence
from html import escape

from engines import PEERS
from report import Result, ratio, threads_text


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
