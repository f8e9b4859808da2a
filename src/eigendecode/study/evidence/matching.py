"""Recognise a frequency in another graph by its pattern on the brain."""

import numpy as np
import pandas as pd

from eigendecode.graph import BrainGraph

# Above this |cosine| two patterns share most of their variance, so each has one match at most.
GOOD_MATCH = np.sqrt(0.5) + 1e-9


def match_frequencies(graph: BrainGraph, reference: BrainGraph) -> np.ndarray:
    """For each frequency of `graph`, the one of `reference` with its pattern, or -1 if none."""
    cosines = _cosines(graph, reference)
    return np.where(cosines.max(axis=1) > GOOD_MATCH, cosines.argmax(axis=1), -1)


def neighbor_cosines(graph: BrainGraph) -> np.ndarray:
    """Each frequency's best |cosine| when k moves by one, in the worse of the two directions."""
    connectome = np.asarray(graph.connectome)
    others = [
        BrainGraph.from_connectome(connectome, k=k, regions=graph.regions)
        for k in (graph.k - 1, graph.k + 1)
        if 0 < k < graph.n_regions
    ]
    if not others:
        return np.ones(graph.n_regions)
    return np.min([_cosines(graph, other).max(axis=1) for other in others], axis=0)


def _cosines(graph: BrainGraph, other: BrainGraph) -> np.ndarray:
    patterns = pd.DataFrame(graph.eigenvectors.T, columns=graph.regions)
    aligned = other.align(patterns if graph.regions else patterns.to_numpy())
    return np.minimum(np.abs(aligned @ other.eigenvectors), 1)
