"""Project the CPU time of `snakemake all`, for this checkout and for any other that is named."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from job_race import ROOT, finish, jobs_of, parser, side
from run import hardware


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("others", nargs="*", type=Path, metavar="CHECKOUT")
    given = arguments.parse_args()
    checkouts = [ROOT, *map(Path.resolve, given.others)]
    totals = defaultdict(lambda: np.zeros(len(checkouts)))
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in checkouts]
        places = list(zip(checkouts, folders, strict=True))
        plans = [jobs_of(*place, given.only) for place in places]
        sides = [stack.enter_context(side(*place)) for place in places]
        for name in (name for name in plans[0] if all(name in plan for plan in plans)):
            for each, plan in zip(sides, plans, strict=True):
                each.start(plan[name], given.steps)
            seconds = finish(*sides)
            print(name, *(f"{each:.1f} s" for each in seconds), file=sys.stderr)
            kind, experiment, *_ = name.split("/")
            row = f"{kind} {experiment}" if kind == "train" else kind
            totals[row] += plans[0][name].count * np.array(seconds)
    totals["Total"] = sum(totals.values())

    print("| CPU minutes", "This checkout", *given.others, sep=" | ", end=" |\n")
    print("|---" + "|--:" * len(checkouts) + "|")
    for row, seconds in totals.items():
        print(f"| {row}", *(f"{each / 60:.1f}" for each in seconds), sep=" | ", end=" |\n")
    print(f"\nThese are projections. {hardware()}")


if __name__ == "__main__":
    main()
