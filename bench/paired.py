"""How much faster one engine is than another, from times that were taken side by side."""

import math
import statistics
from dataclasses import dataclass

# An engine's seconds in each round, for each launch of its process.
Samples = list[list[float]]


@dataclass
class Lead:
    ratio: float  # their time over ours
    margin: float | None  # twice its standard error; one launch cannot tell


def median_seconds(samples: Samples) -> float:
    return statistics.median(seconds for launch in samples for seconds in launch)


def lead(ours: Samples, theirs: Samples) -> Lead:
    """The median of the ratios within rounds, in which the machine's drift cancels.

    The rounds of one launch share the bias of its memory layout, so only launches are independent,
    and the margin comes from how their medians differ.
    """
    ratios = [
        [b / a for a, b in zip(*launch, strict=True)] for launch in zip(ours, theirs, strict=True)
    ]
    ratio = statistics.median(x for launch in ratios for x in launch)
    if len(ratios) == 1:
        return Lead(ratio, None)
    spread = statistics.stdev(map(statistics.median, ratios))
    return Lead(ratio, 2 * spread / math.sqrt(len(ratios)))
