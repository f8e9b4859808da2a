"""CPU time and peak memory of a default analysis, each in a fresh process with one thread.

    python benchmarks/decode.py [hcp30] [sizes] [MAPSxREGIONSxCLASSES...]

hcp30: the call and the command beside scikit-learn's permutation test, on the data in
EIGENDECODE_TEST_DATA. sizes: the command on simulated tables, beside what --dry-run says.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

PERMUTATIONS, TIMED_PERMUTATIONS = 999, 19
SIZES = (
    *("100x64x2", "100x360x2", "2000x360x24", "20000x360x24", "200000x360x24"),
    *("2000x1000x8", "400x4000x2", "5000x200x100"),
)
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def measured(*arguments):
    """A process's output, CPU seconds and peak GiB."""
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            command, env=os.environ | ONE_THREAD, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if (text := output.read()) and status:
            sys.exit(text)
    return text, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def command(maps, *options, out=None):
    with tempfile.TemporaryDirectory() as folder:
        given = "--label", "condition", "--subject", "subject", "--jobs", 1, "--out", out or folder
        return measured("-m", "eigendecode", "decode", maps, *given, *options)


def hcp30_files():
    folder = Path(os.environ["EIGENDECODE_TEST_DATA"])
    return folder / "hcp30/maps.tsv", folder / "hcp30/functional_graph.tsv", folder / "atlases"


def time_call(which):
    """Prints the CPU seconds of one call, without its imports or reading the maps."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import PredefinedSplit, permutation_test_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from eigendecode import decode

    path, graph, _ = hcp30_files()
    table = pd.read_csv(path, sep="\t")
    maps, started = table.filter(regex="^[LR]_"), time.process_time()
    if which == "ours":
        given = {"subjects": table.subject, "folds": table.fold, "graph": graph}
        decode(maps, table.condition, **given, rivals=False)
        print(time.process_time() - started)
        return
    warnings.simplefilter("ignore")  # PredefinedSplit needs no groups, but the permutations do
    lda = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", "auto"))
    given = {"groups": table.subject, "cv": PredefinedSplit(table.fold)}
    permutation_test_score(lda, maps, table.condition, n_permutations=TIMED_PERMUTATIONS, **given)
    print((time.process_time() - started) * (PERMUTATIONS + 1) / (TIMED_PERMUTATIONS + 1))


def hcp30():
    maps, graph, atlases = hcp30_files()
    theirs, ours = (float(measured(__file__, "--call", who)[0]) for who in ("theirs", "ours"))
    print(f"scikit-learn, {PERMUTATIONS} permutations from {TIMED_PERMUTATIONS}: {theirs:.0f} s")
    print(f"decode(rivals=False): {ours:.1f} s, {theirs / ours:.0f}×", flush=True)
    atlas = "--atlas", next(atlases.glob("*Validation210*.dlabel.nii"))
    for name, options in (("the command", ()), ("with an atlas", atlas)):
        _, seconds, memory = command(maps, "--graph", graph, "--folds", "fold", *options)
        print(f"{name}: {seconds:.1f} s, {theirs / seconds:.0f}×, {memory:.1f} GiB", flush=True)


def simulated(n_maps, n_regions, n_classes):
    """Correlated regions and a weak, dense signal, which no solver finishes early on."""
    random, rows = np.random.default_rng(0), np.arange(n_maps)
    labels, subjects = rows % n_classes, rows // n_classes
    maps = random.normal(size=(n_maps, 20)) @ random.normal(size=(20, n_regions)) / 4
    maps += random.normal(size=maps.shape)
    maps += 0.5 * random.normal(size=(subjects[-1] + 1, n_regions))[subjects]
    maps += 2.5 * random.normal(size=(n_classes, n_regions))[labels] / np.sqrt(n_regions)
    table = pd.DataFrame(maps.astype(np.float32)).add_prefix("parcel_")
    return pd.concat([pd.DataFrame({"subject": subjects, "condition": labels}), table], axis=1)


def size(name):
    with tempfile.TemporaryDirectory() as folder:
        measured(__file__, "--write", name, path := Path(folder, "maps.parquet"))
        said = re.findall(r"about ([\d.,]+ \w+)", command(path, "--dry-run")[0])
        _, seconds, memory = command(path)
    print(f"{name}: {seconds:.0f} s, {memory:.2f} GiB; --dry-run: {', '.join(said)}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:] or ["hcp30", "sizes"]:
        case ["--call", which]:
            time_call(which)
        case ["--write", name, path]:  # here, it would count towards each child's peak memory
            simulated(*map(int, name.split("x"))).to_parquet(path)
        case parts:
            for part in parts:
                for name in SIZES if part == "sizes" else [part]:
                    hcp30() if name == "hcp30" else size(name)
