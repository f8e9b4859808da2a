"""A made-up brain in MNI space: named regions, their connectome and a label volume."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from eigendecode.graph import BrainGraph

_CENTRE = np.array([0.0, -18.0, 8.0])  # of an ellipsoid inside the MNI outline, in millimetres
_RADII = np.array([66.0, 84.0, 68.0])
_VOXEL = 4.0


def toy_regions(n_regions: int) -> pd.DataFrame:
    """x, y, z and network of regions spread evenly over two mirrored hemispheres, left first."""
    per_side = (n_regions + 1) // 2
    step = np.arange(per_side)
    z = 1 - 1.3 * (step + 0.5) / per_side  # a Fibonacci lattice, down to the temporal lobe
    angle = np.pi * ((0.5 + step * (np.sqrt(5) - 1) / 2) % 1)
    ring = np.sqrt(1 - z**2)
    unit = np.column_stack([-0.06 - 0.94 * ring * np.sin(angle), ring * np.cos(angle), z])
    left = pd.DataFrame((_CENTRE + 0.75 * _RADII * unit).round(1), columns=["x", "y", "z"])
    left["network"] = np.select(
        [left.y < -62, left.y > 5, left.z < 18, left.y > -32],
        ["Occipital", "Frontal", "Temporal", "Central"],
        "Parietal",
    )
    left = left.sort_values("network", kind="stable")
    left.index = left.network + (left.groupby("network").cumcount() + 1).astype(str)
    right = left.assign(x=-left.x).iloc[: n_regions // 2]
    both = pd.concat([left.add_prefix("L_", axis=0), right.add_prefix("R_", axis=0)])
    return both.rename_axis("name")


def toy_graph(regions: pd.DataFrame) -> tuple[pd.DataFrame, BrainGraph]:
    """A connectome that links neighbours and mirror regions, and its graph."""
    names, points = list(regions.index), regions[["x", "y", "z"]].to_numpy()
    spacing = 160 / np.sqrt(len(names))
    distance = np.minimum(cdist(points, points), cdist(points, points * [-1, 1, 1]) + 1.7 * spacing)
    rng = np.random.default_rng(0)
    # Jitter breaks the mirror symmetry, which would repeat eigenvalues. One draw mostly does.
    for _ in range(20):
        jitter = rng.normal(0, 0.08, distance.shape)
        strength = np.exp(-distance * np.exp(jitter + jitter.T) / (3 * spacing))
        np.fill_diagonal(strength, 1)
        connectome = pd.DataFrame(strength, index=names, columns=names)
        graph = BrainGraph.from_connectome(connectome, k=min(8, len(names) // 2))
        if np.diff(graph.eigenvalues).min() > 1e-2 / len(names) ** 2:
            break
    return connectome, graph


def toy_labels(regions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A volume that numbers the regions from 1 in their order, and its affine."""
    corner, shape = np.array([-74.0, -110.0, -42.0]), (38, 47, 32)
    affine = np.diag([_VOXEL, _VOXEL, _VOXEL, 1])
    affine[:3, 3] = corner
    points = corner + _VOXEL * np.moveaxis(np.indices(shape), 0, -1)
    x, y, z = np.moveaxis(points, -1, 0)
    radius = np.linalg.norm((points - _CENTRE) / _RADII, axis=-1)
    floor = np.interp(y, [-100, -60, -30, 5, 25, 65], [-8, -12, -24, -30, -16, -6])
    cortex = (radius > 0.4) & (radius < 1) & (z > floor)
    distance = cdist(points[cortex], regions[["x", "y", "z"]].to_numpy())
    distance[np.outer(x[cortex], regions.x) < 0] = np.inf  # no region crosses the midline
    labels = np.zeros(shape, np.int16)
    labels[cortex] = distance.argmin(axis=1) + 1
    return labels, affine
