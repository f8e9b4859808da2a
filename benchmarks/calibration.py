"""Do the intervals and p-values keep their error rates? Measured on simulated subjects.

Every run draws new subjects and calls `decode` with its defaults, less controls and rivals, which
change none of these figures.
"""

import argparse
import logging

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from eigendecode import decode
from eigendecode.datasets.simulate import simulate

EFFECTS = (1.2, 2.4)  # in standard deviations within a class
PATIENTS = {"n_classes": 2, "n_regions": 32, "between_subjects": True, "maps_per_class": 1}
DESIGNS = {
    "tasks": {"n_subjects": 20, "n_classes": 4, "maps_per_class": 4, "n_regions": 32},
    "unequal": {"n_subjects": 20, "n_classes": 2, "maps_per_class": 8, "n_regions": 32},
    "patients": PATIENTS | {"n_subjects": 60},
    "repeats": PATIENTS | {"n_subjects": 30, "maps_per_class": 4},
    "families": PATIENTS | {"n_subjects": 60},
    "confounds": PATIENTS | {"n_subjects": 80},
}


def no_signal(design, seed):
    """With two traps of real maps: noise that regions share, and responses private to a subject."""
    data = simulate(**DESIGNS[design], effect=0, seed=seed)
    random, (n_maps, n_regions) = np.random.default_rng([seed, 1]), data.maps.shape

    def shared_by(keys):
        return random.normal(size=(n_maps, n_regions))[pd.factorize(keys)[0]]

    maps = data.maps + random.normal(size=(n_maps, 3)) @ random.normal(size=(3, n_regions))
    maps += shared_by(np.char.add(data.subjects, data.labels))
    study = {"maps": maps, "labels": data.labels, "subjects": data.subjects}
    if design == "unequal":  # about four times as many maps of the first class
        kept = (data.labels == "class1") | (random.random(n_maps) < 0.25)
        study = {name: own[kept] for name, own in study.items()}
    elif design == "families":  # pairs, of which half share a diagnosis; relatives are alike
        rows = np.arange(n_maps)
        families = np.where(rows < 32, rows // 4 * 2 + rows % 2, rows // 2)
        study |= {"maps": maps + 2 * shared_by(families), "groups": families}
    elif design == "confounds":  # site and age go with the diagnosis, and both show in the maps
        site = (data.labels == "class1") ^ (random.random(n_maps) < 0.25)
        age = random.normal(40, 10, n_maps) + 8 * (data.labels == "class1")
        study["maps"] = maps + shared_by(site) + np.outer(age / 10, random.normal(size=n_regions))
        study["confounds"] = pd.DataFrame({"site": site, "age": age})
    return study | {"graph": data.graph if seed % 2 else None}


def analysed(study, seed):
    logging.basicConfig(handlers=[logging.NullHandler()])  # in each worker
    results = decode(**study, controls=False, rivals=False, seed=seed)
    return results, results.table("summary").iloc[0], results.table("frequencies").informative


def without_signal(design, seed):
    results, chosen, informative = analysed(no_signal(design, seed), seed)
    return {
        "interval covers chance": results.interval[0] <= chosen.chance <= results.interval[1],
        "interval above chance": results.interval[0] > chosen.chance,
        "p <= 0.05": results.p_value <= 0.05,
        "any frequency informative": informative.any(),
    }


def with_signal(design, seed, effect):
    data = simulate(**DESIGNS[design], effect=effect, seed=seed)
    study = {"maps": data.maps, "labels": data.labels, "subjects": data.subjects}
    results, chosen, informative = analysed(study | {"graph": data.graph}, seed)
    rates = {
        "interval above chance": results.interval[0] > chosen.chance,
        "p <= 0.05": results.p_value <= 0.05,
        "planted called informative": informative[list(data.planted)].mean(),
        "any other called informative": informative.drop(list(data.planted)).any(),
    }
    return {f"effect {effect}: {name}": rate for name, rate in rates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=400, help="without signal")
    parser.add_argument("--planted-runs", type=int, default=50)
    parser.add_argument("--jobs", type=int, default=-1)
    options, columns = parser.parse_args(), {}
    for design in options.designs:
        runs = [delayed(without_signal)(design, seed) for seed in range(options.runs)]
        planted = range(options.planted_runs * (design in ("tasks", "patients", "repeats")))
        runs += [delayed(with_signal)(design, seed, size) for size in EFFECTS for seed in planted]
        columns[design] = 100 * pd.DataFrame(Parallel(options.jobs)(runs), dtype=float).mean()
    print(f"Percent of simulated runs ({vars(options)})")
    print(pd.DataFrame(columns).to_string(float_format="%.1f", na_rep="-"))


if __name__ == "__main__":
    main()
