"""Accuracy in held-out subjects on hcp30 and ibc64, from the folder EIGENDECODE_TEST_DATA.

    python benchmarks/accuracy.py [defaults] [paper] [precision]

defaults: the default recipe over 5 seeds, beside linear rivals. paper: the paper's MLP.
precision: bfloat16 against float32 over 10 seeds.
"""

import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from eigendecode import BrainGraph, SpectralDecoder
from eigendecode.design.design import Design
from eigendecode.evidence.rivals import RIVALS, rival_scores


@cache
def load(name):
    """The graph, and each fold's arguments of `fit` and of `score`."""
    folder = Path(os.environ["EIGENDECODE_TEST_DATA"], name)
    graph = BrainGraph.from_connectome(folder / "functional_graph.tsv")
    table = pd.read_csv(folder / "maps.tsv", sep="\t")
    maps, folds = table[list(graph.regions)], []
    if name == "ibc64":
        test, validation = table.split == "test", table.split.str.startswith("val").to_numpy()
        training = maps[~test], table.task[~test], None, validation[~test]
        return graph, [(training, (maps[test], table.task[test]))]
    for test in (table.fold == fold for fold in range(5)):
        training = maps[~test], table.condition[~test], table.subject[~test], None
        folds.append((training, (maps[test], table.condition[test])))
    return graph, folds


def fold_score(name, fold, seed, options):
    graph, folds = load(name)
    training, (maps, labels) = folds[fold]
    if options.get("rival") == "unweighted lda":  # ours weigh classes equally, at a cost here
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        classifier = make_pipeline(StandardScaler(), Normalizer(), lda).fit(*training[:2])
    elif "rival" in options:
        design = replace(Design.of(*training[1:3]), validation=training[3])
        found, _ = rival_scores(
            options["rival"], training[0].to_numpy(), design, maps.to_numpy(), seed
        )
        return np.mean(design.classes[found.argmax(axis=1)] == labels)
    else:
        classifier = SpectralDecoder(graph, random_state=seed, **options).fit(*training)
    return np.mean(classifier.predict(maps) == labels)


def scores(name, seeds, folds=None, **options):
    """Test accuracy in percent for each seed, as a mean over folds."""
    folds = range(folds or len(load(name)[1]))
    jobs = (delayed(fold_score)(name, f, seed, options) for seed in range(seeds) for f in folds)
    return 100 * np.reshape(Parallel(n_jobs=-1)(jobs), (seeds, -1)).mean(axis=1)


def show(label, values):
    spread = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else None
    interval = "one run" if spread is None else f"± {spread:.1f} ({len(values)} seeds, 95% t)"
    print(f"{label:44}{np.mean(values):6.1f} {interval}", flush=True)


def defaults():
    for name in ("hcp30", "ibc64"):
        show(f"{name}, defaults", scores(name, 5))
        show(f"{name}, linear", scores(name, 5, model="linear"))
        for rival in (*RIVALS, "unweighted lda"):
            show(f"{name}, {rival}", scores(name, 1, rival=rival))
    for k in (8, 16, 32):
        show(f"hcp30, K = {k}", scores("hcp30", 5, n_frequencies=k))
        for name in ("graph", "pca", "shuffled"):
            control = {"model": "linear", "basis": name, "n_frequencies": k}
            show(f"hcp30, K = {k}, linear, {name} basis", scores("hcp30", 5, **control))
        band = {"model": "linear", "selection": "band", "n_frequencies": k}
        show(f"hcp30, K = {k}, lowest band, linear", scores("hcp30", 1, **band))


def paper():
    for name in ("hcp30", "ibc64"):
        show(f"{name}, paper MLP", scores(name, 2, recipe="paper", model="mlp", n_frequencies=None))


def precision():
    networks = {
        "mlp": {"width": 256, "n_frequencies": None},
        "resnet": {"depth": 1, "width": 16, "selection": "band", "n_frequencies": 32, "epochs": 60},
    }
    for model, size in networks.items():
        for name in ("bfloat16", "float32"):
            options = size | {"model": model, "recipe": "paper", "precision": name, "compile": True}
            show(f"hcp30 fold 0, {model}, {name}", scores("hcp30", 10, 1, **options))


if __name__ == "__main__":
    import accuracy  # worker processes find the functions under this name

    for part in sys.argv[1:] or ["defaults", "paper", "precision"]:
        getattr(accuracy, part)()
