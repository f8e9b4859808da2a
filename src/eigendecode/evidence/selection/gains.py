"""The paper's Table II: what the best K gains over the same model on all frequencies."""

import numpy as np
import pandas as pd

from eigendecode.evidence.findings import Findings
from eigendecode.evidence.intervals import with_interval
from eigendecode.evidence.scoring.summary import seed_interval

_COLUMNS = [
    "graph", "model", "selection", "n_frequencies", "test_accuracy", "baseline_accuracy",
    "gain", "gain_low", "gain_high", "gain_seed_low", "gain_seed_high",
]  # fmt: skip


def gain_table(findings: Findings) -> pd.DataFrame:
    """Each fold and seed takes its own best K by validation accuracy; ties go to the smaller."""
    fits = findings.finished(findings.fits)
    fits = fits[(fits["role"] == "decoder") & (fits["offset"] == 0)]
    fits = fits.sort_values(["val_accuracy", "n_frequencies"], ascending=[False, True])
    best = fits.drop_duplicates(["graph", "model", "selection", "fold", "seed"])
    runs = ["graph", "model", "fold", "seed"]
    pairs = (
        best[best["selection"] != "all"]
        .reset_index(names="fit")
        .merge(best.loc[best["selection"] == "all", runs].reset_index(names="baseline"))
        .set_index("fit")
    )

    def gain(own: pd.DataFrame) -> np.ndarray:
        return findings.correct(own) - findings.correct(fits.loc[own["baseline"]])

    rows = []
    for (graph, model, selection), own in pairs.groupby(["graph", "model", "selection"]):
        gained = findings.mean(gain(own), findings.folds >= 0).of_difference()
        accuracy = np.nanmean(findings.correct(own))
        rows.append(
            [
                graph,
                model,
                selection,
                " ".join(str(int(k)) for k in sorted(set(own["n_frequencies"]))),
                accuracy,
                accuracy - gained.value,
                *with_interval("gain", gained).values(),
                *seed_interval(own, gain),
            ]
        )
    return pd.DataFrame(rows, columns=_COLUMNS)
