"""The benchmark's results, and their Markdown tables."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from engines import BASELINE, ORT, PEERS, WEFTNN
from paired import Lead, Samples
from reference_share import LIMIT, Shares, describe, is_over_limit

# Its time is the cost of a call, so the means leave it out.
CALL_OVERHEAD_MODEL = "mlp"


@dataclass
class Figures:
    seconds: float
    first_result: float
    memory_mib: float
    error: float
    samples: Samples = field(default_factory=list)


@dataclass
class Result:
    """One model at one thread count."""

    model: str
    threads: int
    flops: float
    quantised: bool
    figures: dict[str, Figures] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    vs_baseline: Lead | None = None
    reference: Shares = field(default_factory=dict)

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


def lead_text(lead: Lead | None) -> str:
    if lead is None:
        return "-"
    return f"{lead.ratio:.3f}x" + ("" if lead.margin is None else f" ± {lead.margin:.3f}")


def headline(result: Result) -> str:
    return lead_text(result.vs_baseline) if result.vs_baseline else ratio(result.lead(PEERS))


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

    rivals = {"vs ORT": [ORT], "vs faster": list(PEERS)}
    baseline = ["vs baseline"] if BASELINE in columns else []
    return table(
        [
            "Model",
            *(f"{name} (ms)" for name in columns),
            *rivals,
            *baseline,
            "Of peak",
            "Reference",
        ],
        (
            [
                r.model,
                *cells(r, columns, "seconds", 1e3),
                *(ratio(r.lead(names)) for names in rivals.values()),
                *(lead_text(r.vs_baseline) for _ in baseline),
                share(r),
                f"{sum(r.reference.values()):.1%}",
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
    def spread(found: Iterable[float | None]) -> str:
        leads = [lead for lead in found if lead]
        return f"{ratio(statistics.geometric_mean(leads))} ({ratio(min(leads))})" if leads else "-"

    columns: dict[str, Callable[[Result], float | None]] = {
        "Speed vs ORT": lambda r: r.lead([ORT]),
        "Speed vs faster": lambda r: r.lead(PEERS),
        "First result vs ORT": lambda r: r.lead([ORT], "first_result"),
    }
    if any(r.vs_baseline for r in results):
        columns["Speed vs baseline"] = lambda r: r.vs_baseline.ratio if r.vs_baseline else None
    groups: dict[tuple[str, int], list[Result]] = {}
    for r in results:
        if r.model != CALL_OVERHEAD_MODEL and WEFTNN in r.figures:
            groups.setdefault((r.family, r.threads), []).append(r)
    return table(
        ["Models", "Threads", *columns],
        (
            [f"{len(group)} {family}", str(threads)]
            + [spread(map(lead_of, group)) for lead_of in columns.values()]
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
    flagged = {r.model: describe(r.reference) for r in results if is_over_limit(r.reference)}
    if flagged:
        lines = (f"- {model}: {shares}" for model, shares in flagged.items())
        parts += [f"### Over {LIMIT:.0%} on the reference evaluator", "\n".join(lines)]
    problems = [
        f"- {r.model}, {threads_text(r.threads)}, {name}: {problem}"
        for r in results
        for name, problem in r.problems.items()
    ]
    if problems:
        parts += ["### Left out", "\n".join(problems)]
    return "\n\n".join(parts) + "\n"
