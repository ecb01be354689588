"""Times tree ensembles beside ONNX Runtime, on 1,000 rows and on one, in interleaved rounds.

ONNX Runtime is loaded with a dynamic and with a fixed number of rows, as in compare.py.
"""

import dataclasses
import sys

import invocation
import paired
from cases import Case, load_case
from compare import measure
from engines import BASELINE, ORT, WEFTNN, Setup


def first_rows(case: Case, rows: int) -> Case:
    return dataclasses.replace(
        case,
        feed={name: x[:rows] for name, x in case.feed.items()},
        expected=[y[:rows] for y in case.expected],
        dims=dict.fromkeys(case.dims, rows),
    )


def main() -> None:
    parser = invocation.make_parser(__doc__, "trees", rounds=9)
    add = parser.add_argument
    add("--turn", type=float, default=0.05, help="an engine's seconds in a round (default: 0.05)")
    add("--rows", type=invocation.positive, nargs="+", default=[1000, 1], help="default: 1000 1")
    args = invocation.parse(parser, "model.onnx")
    other = BASELINE if args.baseline else ORT
    lines = [
        invocation.describe_run(args, [] if args.baseline else [ORT]),
        "",
        f"| Model | Rows | Threads | weftnn, µs | {other}, µs | Lead |",
        "| --- | ---: | ---: | ---: | ---: | ---: |",
    ]
    print("\n".join(lines))
    for name in args.names:
        whole = load_case(args.models / name)
        for case in (first_rows(whole, rows) for rows in args.rows):
            for threads in args.threads:
                peer = Setup(other, threads, build=args.baseline or Setup.build)
                result = measure(case, [Setup(WEFTNN, threads), peer], args)
                if result.problems:
                    sys.exit(f"{name}: {result.problems}")
                ours, theirs = result.figures[WEFTNN], result.figures[other]
                lines.append(
                    f"| `{name}` | {len(case.expected[0]):,} | {threads} "
                    f"| {ours.seconds * 1e6:,.1f} | {theirs.seconds * 1e6:,.1f} "
                    f"| {paired.lead(ours.samples, theirs.samples).ratio:.2f}x |"
                )
                print(lines[-1], flush=True)
    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "trees.md").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()
