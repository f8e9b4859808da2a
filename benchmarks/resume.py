"""Kill a study at random moments, and compare it with an uncut run. The data are simulated.

python benchmarks/resume.py [--kills 10] [--runs 4] [--jobs N] [--seed 0]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from eigendecode.datasets.example import write_example

STUDY = """
runs = {runs}
execution.compile = false

[datasets.simulated]
maps = "maps.tsv"
label = "condition"
subject = "subject"
graphs.toy = "graph.tsv"

[[grids]]
models = ["linear", "mlp"]
keep = [2, 4, 8]
width = 32
"""


def run(study: Path, out: Path, options: list[str], kill_after: float | None = None) -> float:
    """The seconds until the command ends or is killed."""
    command = [sys.executable, "-m", "eigendecode", "run", study, "--out", out, "--no-report"]
    started = time.perf_counter()
    try:
        subprocess.run(
            [*command, *options],
            timeout=kill_after,
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    except subprocess.TimeoutExpired:
        print(f"  killed at {kill_after:.1f} s, {stacks(out)} stacks stored", flush=True)
    return time.perf_counter() - started


def stacks(out: Path) -> int:
    return len(list(out.glob("fits/[0-9]*.safetensors")))


def fits(out: Path) -> pd.DataFrame:
    return pd.read_csv(out / "fits.tsv", sep="\t", dtype=str).drop(columns="seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--jobs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    options, rng = ["--jobs", arguments.jobs] * bool(arguments.jobs), random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_example(folder, images=False)
        study, uncut, once, often = (folder / name for name in ("s.toml", "uncut", "once", "often"))
        study.write_text(STUDY.format(runs=arguments.runs))

        whole = run(study, uncut, options)
        print(f"Uncut: {len(fits(uncut))} fits in {stacks(uncut)} stacks, {whole:.1f} s")
        run(study, once, options, 0.6 * whole)
        rest = run(study, once, options)
        print(f"Killed at 60%: the rest took {rest / whole:.0%} of an uncut run")

        # Each start first imports and reads; the kills fall from then to a share of the work.
        idle = run(study, uncut, options)
        for _ in range(arguments.kills):
            run(
                study, often, options, rng.uniform(0.5 * idle, idle + 1.6 * whole / arguments.kills)
            )
        run(study, often, options)
        same = fits(once).equals(fits(uncut)) and fits(often).equals(fits(uncut))
        print(f"Same fits.tsv as the uncut run, timings aside: {same}")
        sys.exit(not same)


if __name__ == "__main__":
    main()
