"""Time and peak memory of the commands, on simulated tables of growing size.

    python benchmarks/commands.py [--large]

--large goes to 180,000 maps, ten times HCP's release, with the decoder alone and no rivals.
"""

import argparse
import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from eigendecode.cli import main as command_line
from eigendecode.datasets.simulate import simulate
from eigendecode.io.tables import write_tsv

FIT = "--label label --subject subject --model mlp --keep 32 --select prune --jobs 1 --no-report"
FIT += " --folds 2"
SIZES, LARGE = [(200, 64), (1_800, 360), (1_800, 1_024)], [(18_000, 360), (180_000, 360)]
STUDY = """
out = "{out}"
rivals = false
controls = false
stability = false
grids = [{{ models = "linear", select = "prune", keep = 32 }}]

[datasets.simulated]
maps = "{maps}"
label = "label"
subject = "subject"
folds = 2
graphs.simulated = "{graph}"
"""
# ru_maxrss is inherited through a fork, so a small process starts the one that is measured.
LAUNCH = "import os, sys; print(os.wait4(os.spawnv(1, sys.executable, sys.argv[1:]), 0)[2][2])"


def measure(label, *arguments):
    command = [sys.executable, "-c", LAUNCH, sys.executable, "-m", "eigendecode", *arguments]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, kilobytes = time.perf_counter() - started, int(done.stdout.split()[-1])
    if "Error" in done.stderr:
        sys.exit(done.stderr)
    print(f"{label:44}{seconds:8.2f} s{kilobytes / 1e3:8,.0f} MB", flush=True)


def write_maps(n_maps, n_regions):
    """The arguments that name a simulated table and its graph."""
    data = simulate(max(n_maps // 20, 5), n_classes=10, n_regions=n_regions, maps_per_class=2)
    table = data.maps.round(4).assign(subject=data.subjects, label=data.labels)
    name = f"{n_maps}x{n_regions}"
    options = csv.WriteOptions(delimiter="\t")
    csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), f"{name}.tsv", options)
    write_tsv(data.connectome.rename_axis("region").reset_index(), f"{name}-graph.tsv")
    return [f"{name}.tsv", "--graph", f"{name}-graph.tsv"]


def overhead(inputs):
    """The share of a decode run that goes to reading, validation passes and writing."""
    parts = {"load_maps", "from_connectome", "infer", "write_tsv", "write_bundle", "read_bundle"}
    with cProfile.Profile() as profile, open(os.devnull, "w") as quiet:  # noqa: PTH123
        sys.stdout, sys.stderr, shown = quiet, quiet, (sys.stdout, sys.stderr)
        command_line(["decode", *inputs, *FIT.split(), "--out", "profiled"])
        sys.stdout, sys.stderr = shown
    timings = pstats.Stats(profile).get_stats_profile()
    share = sum(timings.func_profiles[part].cumtime for part in parts) / timings.total_tt
    print(f"{'  reading, validation passes and writing':44}{100 * share:8.1f} %")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    measure("--help", "--help")
    for n_maps, n_regions in LARGE if large else SIZES:
        inputs, out = write_maps(n_maps, n_regions), f"results-{n_maps}x{n_regions}"
        size = f"{n_maps:,} maps × {n_regions:,} regions"
        if large:
            Path("study.toml").write_text(STUDY.format(maps=inputs[0], graph=inputs[2], out=out))
            measure(f"run, {size}", "run", "study.toml", "--jobs", "1", "--no-report")
        else:
            measure(f"decode, {size}", "decode", *inputs, *FIT.split(), "--out", out)
        if (n_maps, n_regions) == (1_800, 360):
            overhead(inputs)
        measure(f"predict, {size}", "predict", f"{out}/model.safetensors", inputs[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(Path.home())
