"""The operator benchmark's results, and their Markdown tables."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from reference_share import Shares, describe
from report import number, ratio, table, threads_text

SLOW = 1.5  # times ONNX Runtime's time
# Of time and of memory. Ten times the data outgrows a cache, which alone can triple its cost.
STEEP_GROWTHS = 40, 15
LEAST_MIB = 1.0  # Resident memory says little below this.


@dataclass
class Timing:
    """One case at one scale and thread count. Each pair is weftnn's and ONNX Runtime's."""

    scale: int
    threads: int
    seconds: tuple[float, float]
    memory_mib: tuple[float, float]
    ratio: float  # weftnn's time over ONNX Runtime's, as the median of the rounds


@dataclass
class Outcome:
    name: str
    timings: list[Timing] = field(default_factory=list)
    reference: Shares = field(default_factory=dict)
    problem: str = ""

    @property
    def worst(self) -> float:
        return max(t.ratio for t in self.timings)

    def growth(self, quantity: str, least: float = 0) -> tuple[float, float] | None:
        """From the smallest scale to the largest, at the first thread count."""
        small = self.timings[0]
        large = [t for t in self.timings if t.threads == small.threads][-1]
        if small is large:
            return None
        pairs = zip(getattr(small, quantity), getattr(large, quantity), strict=True)
        ours, theirs = (max(b, least) / max(a, least) for a, b in pairs)
        return ours, theirs

    @property
    def growths(self) -> list[tuple[float, float] | None]:
        return [self.growth("seconds"), self.growth("memory_mib", LEAST_MIB)]

    @property
    def grows_steeply(self) -> bool:
        return any(g and g[0] > most for g, most in zip(self.growths, STEEP_GROWTHS, strict=True))


def heading(t: Timing) -> str:
    return f"{t.scale}x, {threads_text(t.threads)}"


def case_table(outcomes: Sequence[Outcome]) -> str:
    if not outcomes:
        return "None."
    first = outcomes[0].timings
    return table(
        ["Case", "weftnn (ms)", *map(heading, first), "Time growth", "Memory growth", "Reference"],
        (
            [
                o.name,
                number(o.timings[0].seconds[0] * 1e3),
                *(ratio(t.ratio) for t in o.timings),
                *(f"{g[0]:.1f} ({g[1]:.1f})" if g else "-" for g in o.growths),
                describe(o.reference) if o.reference else "",
            ]
            for o in outcomes
        ),
    )


def summary_table(outcomes: Sequence[Outcome]) -> str:
    def row(timings: Sequence[Timing]) -> list[str]:
        ratios = [t.ratio for t in timings]
        worst = f"{ratio(max(ratios))} ({outcomes[ratios.index(max(ratios))].name})"
        counts = (str(sum(r > limit for r in ratios)) for limit in (1, SLOW))
        return [heading(timings[0]), ratio(statistics.geometric_mean(ratios)), *counts, worst]

    columns = zip(*(o.timings for o in outcomes), strict=True)
    return table(["Size", "Geometric mean", "Over 1x", f"Over {SLOW}x", "Worst"], map(row, columns))


def markdown(outcomes: Sequence[Outcome]) -> str:
    timed = sorted((o for o in outcomes if not o.problem), key=lambda o: -o.worst)
    parts = [
        "Each ratio is weftnn's time over ONNX Runtime's: below 1x, weftnn is faster. The time "
        "is that of the first ratio. Growth is from 1x to 10x, with ONNX Runtime's in brackets.",
        "### Every case",
        case_table(timed),
        "### On the reference evaluator",
        ", ".join(o.name for o in timed if o.reference) or "None.",
        "### Growing faster than their size",
        case_table([o for o in timed if o.grows_steeply]),
        f"### Over {SLOW}x",
        case_table([o for o in timed if o.worst > SLOW]),
        f"### Summary of {len(timed)} cases",
        summary_table(timed),
    ]
    if problems := [f"- {o.name}: {o.problem}" for o in outcomes if o.problem]:
        parts += ["### Not timed", "\n".join(problems)]
    return "\n\n".join(parts) + "\n"
