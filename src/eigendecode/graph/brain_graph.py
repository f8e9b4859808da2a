"""A graph of named brain regions, with its Fourier basis."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist

from eigendecode.errors import InputError
from eigendecode.graph import fourier, smoothness
from eigendecode.graph.connectome import clean_connectome, correlation
from eigendecode.io.bundle import Bundle
from eigendecode.io.matrices import as_numbers, check_region_count, load_matrix, square_matrix
from eigendecode.io.names import Names, read_region_names
from eigendecode.regions import (
    AXES,
    Join,
    canonical_order,
    check_unique,
    join,
    listing,
    names_of,
    spare_regions,
)

logger = logging.getLogger(__name__)
_ARRAYS = ("connectome", "adjacency", "eigenvalues", "eigenvectors")


@dataclass(frozen=True, eq=False, repr=False)
class BrainGraph:
    """The k-nearest-neighbour graph of a connectome. Build it with `from_connectome`.

    Attributes
    ----------
    regions : tuple of str or None
        The names of the rows of every array below.
    k : int
        How many of its strongest links each region chose.
    connectome, adjacency : (regions, regions) arrays
        The weights, and the links as 0 or 1. Both are symmetric with a zero diagonal.
    eigenvalues : (frequencies,) array
        Of the normalised Laplacian, ascending.
    eigenvectors : (regions, frequencies) array
        The orthonormal Fourier basis U.
    """

    regions: tuple[str, ...] | None
    k: int
    connectome: np.ndarray
    adjacency: np.ndarray
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            array = np.ascontiguousarray(getattr(self, name), dtype=np.float64)
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    @classmethod
    def from_connectome(cls, connectome: Any, k: int = 8, regions: Names | None = None) -> Self:
        """Link each region to its `k` strongest others.

        `connectome` is a square array, a DataFrame, or a file that holds a matrix or an edge list.
        `regions`, a list of names or a file of them, names the rows of a connectome that has no
        names of its own.
        """
        source = str(connectome) if isinstance(connectome, str | os.PathLike) else "the connectome"
        given = None if regions is None else read_region_names(regions, background=True)
        matrix, names = square_matrix(load_matrix(connectome, source), given, source)
        weights = clean_connectome(matrix, names, source)
        _check_k(k)
        if k >= len(weights):
            raise InputError(
                f"Each region cannot have {k} neighbours: {source} has {len(weights)} regions. "
                f"Choose k (--neighbors) below {len(weights)}."
            )
        graph = cls._build(weights, int(k), names)
        if len(graph.components) > 1:
            logger.warning(
                "The graph falls into %d components. Cut off from the largest: %s.",
                len(graph.components),
                "; ".join(listing(graph.names_at(part), 4) for part in graph.components[1:6]),
            )
        if len(graph.unidentifiable):
            logger.warning(
                "%d graph frequencies, from %d on, share an eigenvalue with another. "
                "Their separate patterns are not identifiable.",
                len(graph.unidentifiable),
                graph.unidentifiable[0],
            )
        return graph

    @classmethod
    def from_maps(cls, maps: Any, k: int = 8) -> Self:
        """Learn the graph from how regions correlate over `maps` (maps, regions), without labels.

        `k` is capped at the number of regions less one.
        """
        names, values = names_of(maps), as_numbers(maps, "the maps")
        if values.ndim != 2 or not values.size:
            raise InputError(f"Expected maps of shape (maps, regions), not {values.shape}.")
        check_region_count(values.shape[1], "the maps")
        check_unique(names or (), "the maps")
        _check_k(k)
        order = np.lexsort(values[:64]) if names is None else canonical_order(names)
        back = np.argsort(order)
        weights = correlation(np.ascontiguousarray(values[:, order]))[np.ix_(back, back)]
        return cls._build(weights, min(int(k), len(order) - 1), names)

    @classmethod
    def from_positions(cls, positions: Any, k: int = 8) -> Self:
        """Link each region to its `k` nearest others. `positions` has x, y, z by region name."""
        _check_k(k)
        points = positions[AXES].to_numpy(float)
        weights = 1 / (1 + cdist(points, points)) - np.eye(len(points))
        return cls._build(weights, min(int(k), len(points) - 1), names_of(positions.T))

    @classmethod
    def _build(cls, weights: np.ndarray, k: int, names: tuple[str, ...] | None) -> Self:
        adjacency = fourier.knn_adjacency(weights, k)
        # The solver always sees the same order, so that it always rounds the same way.
        order = np.lexsort(np.sort(weights, axis=0)) if names is None else canonical_order(names)
        eigenvalues, eigenvectors = fourier.fourier_basis(adjacency[np.ix_(order, order)])
        return cls(names, k, weights, adjacency, eigenvalues, eigenvectors[np.argsort(order)])

    def restricted_to(self, names: Sequence[str] | None) -> tuple[Self, list[str]]:
        """The graph of these regions alone, linked anew, and a note if that left any out."""
        if not (self.regions and names and (spare := spare_regions(self.regions, names))):
            return self, []
        kept = np.flatnonzero(~np.isin(self.regions, spare))
        weights, k = self.connectome[np.ix_(kept, kept)], min(self.k, len(kept) - 1)
        note = f"Regions of the graph that the maps lack were left out: {listing(spare, 24)}."
        return self._build(weights, k, tuple(self.names_at(kept))), [note]

    @property
    def n_regions(self) -> int:
        return len(self.eigenvalues)

    @cached_property
    def components(self) -> tuple[np.ndarray, ...]:
        """The positions of the regions of each connected component, largest first."""
        return tuple(fourier.find_components(self.adjacency))

    @property
    def unidentifiable(self) -> np.ndarray:
        """Frequencies that share an eigenvalue: any rotation of their patterns would do too."""
        return fourier.close_frequencies(self.eigenvalues)

    def names_at(self, positions: Sequence[int] | np.ndarray) -> list[str]:
        """The names of these regions, or their positions as text if the graph has no names."""
        return [self.regions[i] if self.regions else str(i) for i in positions]

    def gft(self, maps: Any) -> np.ndarray:
        """x̂ = Uᵀx, from (..., regions) to (..., frequencies). A DataFrame joins by name."""
        return self.align(maps) @ self.eigenvectors

    def igft(self, spectra: Any) -> np.ndarray:
        """x = U x̂, from (..., frequencies) to (..., regions), in the graph's order."""
        spectra = np.atleast_1d(as_numbers(spectra, "the spectra"))
        join(spectra.shape[-1], self.n_regions, have_from="the spectra", want_from="the graph")
        return spectra @ self.eigenvectors.T

    def join(self, maps: Any) -> Join:
        """The column of each region. If that is not by name, `check_order` should follow."""
        have = names_of(maps) or np.atleast_1d(maps).shape[-1]
        return join(
            have, self.regions or self.n_regions, have_from="the maps", want_from="the graph"
        )

    def align(self, maps: Any) -> np.ndarray:
        """`maps` as float64 in the graph's region order: by name, or else by position."""
        if hasattr(maps, "to_frame") and maps.ndim == 1:  # one map, as a Series
            return self.align(maps.to_frame().T)[0]
        return as_numbers(maps, "the maps").take(self.join(maps).positions, axis=-1)

    def check_order(self, maps: np.ndarray) -> None:
        """Refuse aligned `maps` that are clearly in another region order than the graph's."""
        smoothness.check_order(np.asarray(maps), self.eigenvalues, self.eigenvectors)

    def to_bundle(self) -> Bundle:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return Bundle(
            arrays | {"adjacency": self.adjacency.astype(np.uint8)},
            {"k": self.k, "regions": list(self.regions) if self.regions else None},
        )

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        regions = tuple(bundle.meta["regions"]) if bundle.meta["regions"] else None
        return cls(regions, bundle.meta["k"], *(bundle.arrays[name] for name in _ARRAYS))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bundle, (self.to_bundle(),)

    def __repr__(self) -> str:
        return f"BrainGraph({self.n_regions} regions, k={self.k})"


def _check_k(k: object) -> None:
    if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k (--neighbors) must be a whole number of at least 1, not {k!r}.")
