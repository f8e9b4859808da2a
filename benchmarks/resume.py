"""Kill a study at random moments, and compare it with an uncut run. The data are simulated.

python benchmarks/resume.py [--kills 10] [--runs 16] [--jobs N] [--seed 0]
"""

import argparse
import math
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


def run(
    study: Path, out: Path, options: list[str], kill_after: float = math.inf, stored: int = 0
) -> tuple[float, bool]:
    """The seconds taken, and whether it was killed: `kill_after` seconds from `stored` stacks."""
    command = [sys.executable, "-m", "eigendecode", "run", study, "--out", out, "--no-report"]
    started, deadline, log = time.perf_counter(), math.inf, out.with_suffix(".log")
    with log.open("w") as file:
        process = subprocess.Popen([*command, *options], stdout=file, stderr=file)
    while process.poll() is None and time.perf_counter() < deadline:
        if deadline == math.inf and kill_after < math.inf and stacks(out) >= stored:
            deadline = time.perf_counter() + kill_after
        time.sleep(0.02)
    seconds, killed = time.perf_counter() - started, process.poll() is None
    if killed:
        process.kill()
        process.wait()
        print(f"  killed at {seconds:.1f} s, {stacks(out)} stacks stored", flush=True)
    elif process.returncode:
        sys.exit(log.read_text())
    return seconds, killed


def stacks(out: Path) -> int:
    return len(list(out.glob("fits/[!.]*.safetensors")))


def fits(out: Path) -> pd.DataFrame:
    return pd.read_csv(out / "fits.tsv", sep="\t", dtype=str).drop(columns="seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--runs", type=int, default=16)
    parser.add_argument("--jobs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    options, rng = ["--jobs", arguments.jobs] * bool(arguments.jobs), random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_example(folder, images=False)
        study, uncut, once, often = (folder / name for name in ("s.toml", "uncut", "once", "often"))
        study.write_text(STUDY.format(runs=arguments.runs))

        whole, total = run(study, uncut, options)[0], stacks(uncut)
        print(f"Uncut: {len(fits(uncut))} fits in {total} stacks, {whole:.1f} s")
        _, cut = run(study, once, options, 0.6 * whole)
        rest, _ = run(study, once, options)
        took = (
            f"the rest took {rest / whole:.0%} of an uncut run" if cut else "it had ended by then"
        )
        print(f"Killed at 60%: {took}")

        # Counted from a stored stack, so that kills fall all through the work and not in start-up.
        kills = sum(
            run(study, often, options, rng.uniform(0, whole / total), stored)[1]
            for stored in sorted(rng.sample(range(total), min(arguments.kills, total)))
        )
        run(study, often, options)
        print(f"Killed {kills} times, then run to the end")
        same = fits(once).equals(fits(uncut)) and fits(often).equals(fits(uncut))
        print(f"Same fits.tsv as the uncut run, timings aside: {same}")
        sys.exit(not same)


if __name__ == "__main__":
    main()
