"""Do the intervals and p-values keep their error rates? Measured on simulated subjects.

Every run draws new subjects, cross-validates SpectralDecoder(model="linear") and a band of as
many frequencies, and reads the same tables that a study writes.
"""

import argparse
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd

from eigendecode.datasets.simulate import simulate
from eigendecode.decoder import Sample, SpectralDecoder, fit_together
from eigendecode.study.evidence import intervals
from eigendecode.study.evidence.ablation import ablate
from eigendecode.study.evidence.findings import Findings, Outcome
from eigendecode.study.evidence.folds import outer_folds, permute_labels
from eigendecode.study.evidence.rivals import decision_score
from eigendecode.study.evidence.scores import pooled_balanced_accuracy
from eigendecode.study.evidence.summary import summary_table
from eigendecode.study.evidence.tables import evidence_tables

N_FOLDS, N_KEPT = 5, 8
EFFECTS = (1.2, 2.4)  # in standard deviations within a class
PATIENTS = {"n_classes": 2, "n_regions": 32, "between_subjects": True}
DESIGNS = {
    "tasks": {"n_subjects": 20, "n_classes": 4, "maps_per_class": 4, "n_regions": 32},
    "patients": PATIENTS | {"n_subjects": 60, "maps_per_class": 1},
    "repeats": PATIENTS | {"n_subjects": 30, "maps_per_class": 4},
    "few-regions": PATIENTS | {"n_subjects": 100, "maps_per_class": 1, "n_regions": 16},
}


def fit_folds(simulation, labelings, folds, selection):
    """One decoder per labeling and fold, as a list of lists."""
    samples = [
        Sample(
            simulation.maps[folds != fold],
            labels[folds != fold],
            simulation.subjects[folds != fold],
        )
        for labels in labelings
        for fold in range(N_FOLDS)
    ]
    decoders = [
        SpectralDecoder(simulation.graph, model="linear", n_frequencies=N_KEPT, selection=selection)
        for _ in samples
    ]
    fit_together(decoders, samples)
    return [decoders[start : start + N_FOLDS] for start in range(0, len(decoders), N_FOLDS)]


def permutation_scores(simulation, folds, n_permutations, seed):
    labelings = [
        permute_labels(simulation.labels, simulation.subjects, None, seed * 1000 + draw, folds)
        for draw in range(n_permutations)
    ]
    for labels, decoders in zip(
        labelings, fit_folds(simulation, labelings, folds, "prune"), strict=True
    ):
        predicted = np.empty_like(labels)
        for fold, decoder in enumerate(decoders):
            predicted[folds == fold] = decoder.predict(simulation.maps[folds == fold])
        yield pooled_balanced_accuracy(labels, predicted, folds)


def study(simulation, seed, n_permutations=0):
    """The findings of pruning, which counts as chosen, beside the lowest band."""
    maps, labels = simulation.maps, simulation.labels
    folds = outer_folds(labels, simulation.subjects, None, N_FOLDS, seed)
    rows, outcomes = [], {}
    for selection in ("prune", "band"):
        for fold, decoder in enumerate(fit_folds(simulation, [labels], folds, selection)[0]):
            test = folds == fold
            outcomes[len(rows)] = Outcome(
                np.flatnonzero(test),
                decoder.predict(maps[test]),
                decision_score(decoder, maps[test]),
                ablate(decoder, maps[~test], labels[~test], maps[test], labels[test]),
            )
            rows.append((selection, fold, " ".join(map(str, decoder.frequencies_))))
    fits = pd.DataFrame(rows, columns=["selection", "fold", "frequencies"]).assign(
        dataset="simulated", graph="given", role="decoder", model="linear", n_frequencies=N_KEPT,
        candidate=True, offset=0, depth=None, width=None, seed=0, val_accuracy=np.nan,
        chosen=lambda table: table["selection"] == "prune",
    )  # fmt: skip
    graphs = {"given": simulation.graph}
    null = (
        list(permutation_scores(simulation, folds, n_permutations, seed)) if n_permutations else []
    )
    return Findings(
        "simulated",
        maps,
        labels,
        simulation.subjects,
        None,
        fits,
        outcomes,
        graphs,
        permutations=null,
    )


def no_signal(design, seed):
    """With two traps of real maps: noise that regions share, and responses private to a subject."""
    simulation = simulate(**DESIGNS[design], effect=0, seed=seed)
    rng, (n_maps, n_regions) = np.random.default_rng([seed, 1]), simulation.maps.shape
    shared = rng.normal(size=(n_maps, 3)) @ rng.normal(size=(3, n_regions))
    cells, _ = pd.factorize(np.char.add(simulation.subjects, simulation.labels))
    private = rng.normal(size=(n_maps, n_regions))[cells]
    return replace(simulation, maps=simulation.maps + shared + private)


def without_signal(design, seed, n_permutations=0):
    findings = study(no_signal(design, seed), seed, n_permutations)
    tables = evidence_tables([findings])
    with mock.patch.object(intervals, "CROSS_VALIDATION_INFLATION", 1):
        naive = summary_table(findings).iloc[0]
    chosen = tables["summary"].iloc[0]
    paired = tables["comparisons"].set_index("comparison")["p_value"]
    rates = {
        "balanced accuracy interval covers chance": covers(
            chosen, "test_balanced_accuracy", chosen["chance"]
        ),
        "  the same, not widened for cross-validation": covers(
            naive, "test_balanced_accuracy", naive["chance"]
        ),
        "AUC interval covers 0.5": covers(chosen, "test_auc", 0.5),
        "p < 0.05 against the band": paired["band"] < 0.05,
        "any frequency informative": tables["frequencies"]["informative"].any(),
    }
    return rates | ({"permutation p <= 0.05": chosen["p_value"] <= 0.05} if n_permutations else {})


def with_signal(design, seed, effect):
    simulation = simulate(**DESIGNS[design], effect=effect, seed=seed)
    tables = evidence_tables([study(simulation, seed)])
    informative = tables["frequencies"].set_index("frequency")["informative"]
    ranked = tables["class_frequencies"].groupby("label")["frequency"].agg(list)
    first = [
        set(ranked[label][: len(own)]) == set(own)
        for label, own in simulation.planted_by_class.items()
    ]
    chosen = tables["summary"].iloc[0]
    return {
        f"effect {effect}: interval above chance": chosen["test_balanced_accuracy_low"]
        > chosen["chance"],
        f"effect {effect}: share called informative": informative[list(simulation.planted)].mean(),
        f"effect {effect}: any other called informative": informative.drop(
            list(simulation.planted)
        ).any(),
        # Two classes rely on the same frequencies: one's presence is the other's absence.
        f"effect {effect}: a class's own come first": np.mean(first) if len(first) > 2 else np.nan,
    }


def covers(row, name, truth):
    return np.nan if pd.isna(row[name]) else row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--runs", type=int, default=200, help="without signal")
    parser.add_argument(
        "--permuted-runs", type=int, default=20, help="of those, with 19 permutations"
    )
    parser.add_argument("--planted-runs", type=int, default=20)
    options = parser.parse_args()
    columns = {}
    for design in options.designs:
        runs = [
            without_signal(design, seed, 19 * (seed < options.permuted_runs))
            for seed in range(options.runs)
        ]
        runs += [
            with_signal(design, seed, effect)
            for effect in EFFECTS
            for seed in range(options.planted_runs)
        ]
        columns[design] = 100 * pd.DataFrame(runs, dtype=float).mean()
    print(f"Percent of simulated runs ({vars(options)})")
    print(pd.DataFrame(columns).to_string(float_format="%.1f", na_rep="-"))


if __name__ == "__main__":
    main()
