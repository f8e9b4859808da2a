"""What a user should know about a graph before trusting its frequencies."""

import numpy as np

from eigendecode.graph.brain_graph import BrainGraph
from eigendecode.graph.fourier import close_frequencies
from eigendecode.regions import listing

NEAR_EQUAL = 1e-4  # a small change of the connectome can mix two eigenvectors this close


def describe(graph: BrainGraph) -> list[str]:
    """Lines on the graph's size, degrees, components and near-equal eigenvalues."""
    degrees = graph.adjacency.sum(axis=0).astype(int)
    lines = [
        f"Regions: {graph.n_regions}",
        f"Links: {degrees.sum() // 2:,} (k = {graph.k})",
        f"Degrees: {degrees.min()} to {degrees.max()}, median {np.median(degrees):g}",
        f"Components: {len(graph.components)}",
    ]
    if len(graph.components) > 1:
        lines += [
            f"  {len(part)} regions: {listing(graph.names_at(part))}"
            for part in graph.components[:20]
        ]
    near = np.setdiff1d(close_frequencies(graph.eigenvalues, NEAR_EQUAL), graph.unidentifiable)
    return [
        *lines,
        f"Frequencies with equal eigenvalues (not identifiable): {_some(graph.unidentifiable)}",
        f"Frequencies with near-equal eigenvalues (within {NEAR_EQUAL:g}): {_some(near)}",
    ]


def _some(frequencies: np.ndarray) -> str:
    return listing(frequencies, 20).replace("'", "") or "none"
