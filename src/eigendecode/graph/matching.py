"""Recognise a frequency in another graph by its pattern on the brain."""

import numpy as np
import pandas as pd

from eigendecode.graph.brain_graph import BrainGraph
from eigendecode.graph.fourier import fourier_basis, knn_adjacency

# Above this |cosine| two patterns share most of their variance, so each has one match at most.
GOOD_MATCH = np.sqrt(0.5) + 1e-9


def match_frequencies(graph: BrainGraph, reference: BrainGraph) -> np.ndarray:
    """For each frequency of `graph`, the one of `reference` with its pattern, or -1 if none."""
    cosines = np.abs(reference.gft(pd.DataFrame(graph.eigenvectors.T, columns=graph.regions)))
    return np.where(cosines.max(axis=1) > GOOD_MATCH, cosines.argmax(axis=1), -1)


def neighbor_cosines(graph: BrainGraph) -> np.ndarray:
    """Each frequency's best |cosine| when k moves by one, in the worse of the two directions."""
    worst = np.ones(graph.n_regions)
    for k in (graph.k - 1, graph.k + 1):
        if 0 < k < graph.n_regions:
            _, patterns = fourier_basis(knn_adjacency(graph.connectome, k))
            worst = np.minimum(worst, np.abs(graph.eigenvectors.T @ patterns).max(axis=1))
    return worst
