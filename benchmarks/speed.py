"""Time every feature through every interface, beside its peer, and print Markdown tables.

    python benchmarks/speed.py [--only GROUP...] [--data DIR] [--fiesta PYTHON] [--cogwheel PYTHON]

Each row is a process of its own, so its memory is its own and its failure loses no other. Rows are
kept in --out as they finish, and the same command measures only those that are missing or failed.
On a GPU, calls and rates are in wall time. The exit status is 1 if anything failed.
"""

import argparse
import sys
from pathlib import Path

from timings import calls, commands, events, peers, sizes
from timings.bench import WORK, Bench

USUAL = {
    "start": commands.start,
    "commands": commands.others,
    "fits": commands.fits,
    "training": peers.training,
    "events": events.likelihoods,
    "photometry": sizes.photometry,
    "jets": sizes.jets,
    "strain": sizes.strain,
    "time-domain": sizes.time_domain,
    "arithmetic": events.arithmetic,
    "models": calls.models,
    "reading": calls.reading,
}
SLOW = {
    "strain-commands": commands.for_strain,
    "simulator": peers.training_on_a_simulator,
    "large-fits": sizes.fits,
    "fiesta-fit": peers.kilonova_fit,
    "fiesta-jet-fit": peers.afterglow_fit,
    "cogwheel": peers.strain_fit,
}
GROUPS = USUAL | SLOW


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    groups = f"by default {', '.join(USUAL)}; and only if named, {', '.join(SLOW)}"
    add("--only", nargs="+", choices=GROUPS, default=list(USUAL), metavar="GROUP", help=groups)
    add("--rows", default="", metavar="REGEX", help="measure only the rows with such names")
    add("--again", action="store_true", help="measure them even if they are kept")
    add("--data", type=Path, metavar="DIR", help="holds the real events: data/ and runs/")
    add("--fiesta", metavar="PYTHON", help="has fiestaEM[flowmc,blackjax]==0.3.0")
    add("--cogwheel", metavar="PYTHON", help="has cogwheel-pe and nautilus-sampler")
    add("--work", type=Path, default=WORK, metavar="DIR", help="keeps fiesta's trained surrogates")
    add("--out", type=Path, metavar="FILE.json", help="by default speed.json in --work")
    add("--limit", type=float, default=1800, metavar="SECONDS", help="wall time for a process")
    return parser.parse_args()


def main() -> None:
    options = vars(arguments())
    groups, out = options.pop("only"), options.pop("out") or options["work"] / "speed.json"
    bench = Bench(out, **options)
    print(bench.describe_machine())
    for name in groups:
        for section in GROUPS[name](bench):
            print(f"\n{section}", flush=True)
        print(f"\n{bench.provenance()}")
    sys.exit(bench.has_failed)


if __name__ == "__main__":
    main()
