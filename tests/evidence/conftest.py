import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from eigendecode.study.evidence.ablation import ablate
from eigendecode.study.evidence.findings import Findings, Outcome
from eigendecode.study.evidence.folds import outer_folds
from eigendecode.study.evidence.rivals import decision_score


class FixedDecoder:
    """LDA on frequencies that the test picks, so that it knows what was kept."""

    def __init__(self, graph, frequencies, maps, labels):
        self.graph, self.frequencies_ = graph, np.array(frequencies)
        self.lda = LinearDiscriminantAnalysis().fit(self.coefficients(maps), labels)
        self.classes_, self.log_proba_of = self.lda.classes_, self.lda.predict_log_proba

    def coefficients(self, maps):
        return self.graph.gft(maps)[:, self.frequencies_]


@pytest.fixture(scope="session")
def cross_validate():
    """Findings for a simulation. `kept` is a list, or a function of the fold."""

    def run(simulation, kept, *, folds=None, learn=False, seeds=(0,), **fields):
        maps, labels, subjects = simulation.maps, simulation.labels, simulation.subjects
        folds = outer_folds(labels, subjects, None, 5, 0) if folds is None else folds
        rows, outcomes, fold_graphs = [], {}, {}
        for fold in np.unique(folds[folds >= 0]).tolist():
            test, graph = folds == fold, simulation.graph
            if learn:
                graph = fold_graphs["main", fold] = learn(fold)
            frequencies = kept(fold) if callable(kept) else kept
            decoder = FixedDecoder(graph, frequencies, maps[~test], labels[~test])
            for seed in seeds:
                outcomes[len(rows)] = Outcome(
                    np.flatnonzero(test),
                    decoder.lda.predict(decoder.coefficients(maps[test])),
                    decision_score(decoder, maps[test]),
                    ablate(decoder, maps[~test], labels[~test], maps[test], labels[test]),
                )
                rows.append((fold, seed, len(frequencies), " ".join(map(str, frequencies))))
        fits = pd.DataFrame(rows, columns=["fold", "seed", "n_frequencies", "frequencies"]).assign(
            dataset="data", graph="main", role="decoder", model="linear", selection="prune",
            offset=0, depth=None, width=None, val_accuracy=0.5, chosen=True, candidate=True,
        )  # fmt: skip
        graphs = {"main": simulation.graph}
        given = {"subjects": subjects, "groups": None, "fold_graphs": fold_graphs} | fields
        return Findings("data", maps, labels, fits=fits, outcomes=outcomes, graphs=graphs, **given)

    return run
