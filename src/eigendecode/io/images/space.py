"""What every image format is reduced to: maps of values at numbered points."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eigendecode.errors import InputError
from eigendecode.limits import MAX_MAPS, MAX_VOXELS, check_limit

LEFT, RIGHT = "CIFTI_STRUCTURE_CORTEX_LEFT", "CIFTI_STRUCTURE_CORTEX_RIGHT"


def is_measured(values: np.ndarray) -> np.ndarray:
    """Packages mark what they did not analyse with NaN (SPM) or 0 (FSL, AFNI, nilearn)."""
    return np.isfinite(values) & (values != 0)


def check_real(dtype: np.dtype, name: str) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"{name} holds colours or complex numbers. Give a map of real values.")


@dataclass(frozen=True, eq=False)
class Space:
    """Numbered points: every vertex of each surface in turn, then every voxel, x fastest."""

    surfaces: dict[str, int] = field(default_factory=dict)  # CIFTI structure: vertices
    shape: tuple[int, ...] = (0, 0, 0)
    affine: np.ndarray = field(default_factory=lambda: np.eye(4))  # voxel to millimetres

    @property
    def n_vertices(self) -> int:
        return sum(self.surfaces.values())

    @property
    def n_voxels(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.n_vertices + self.n_voxels

    def span(self, structure: str) -> slice:
        """The points of one surface."""
        start = sum(list(self.surfaces.values())[: list(self.surfaces).index(structure)])
        return slice(start, start + self.surfaces[structure])

    def voxels(self, points: np.ndarray) -> np.ndarray:
        """The (3, points) voxel indices of points that are voxels."""
        return np.array(np.unravel_index(points - self.n_vertices, self.shape, order="F"))

    def check(self, name: str) -> None:
        remedy = "Resample it, or export it again if its header is damaged."
        if min([*self.shape, *self.surfaces.values()]) < 0 or not self.size:
            raise InputError(f"{name} has no voxels or vertices. Export it again.")
        check_limit(self.size, MAX_VOXELS, f"voxels or vertices in {name}", remedy)
        if not np.isfinite(self.affine).all() or abs(np.linalg.det(self.affine)) < 1e-12:
            raise InputError(f"{name} has no usable voxel-to-world matrix. Export it again.")


@dataclass(eq=False)
class Image:
    """An image whose header is read. Its values are read one map at a time."""

    name: str
    space: Space
    n_maps: int
    maps: Callable[[], Iterator[np.ndarray]]  # flat arrays, each valid until the next is read
    points: np.ndarray | None = None  # the point of each value; None: all points, in order
    parcels: tuple[str, ...] | None = None  # parcellated CIFTI: the name of each value
    parcel_points: tuple[np.ndarray, ...] = ()
    map_names: tuple[str, ...] = ()
    label_names: dict[str, dict[int, str]] = field(default_factory=dict)  # by surface; "": all
    notes: list[str] = field(default_factory=list)  # what the user must be told, without `name`

    def __post_init__(self) -> None:
        self.space.check(self.name)
        check_limit(self.n_maps, MAX_MAPS, f"maps in {self.name}", "Split the file.")
        if self.n_maps < 1:
            raise InputError(f"{self.name} holds no map. Export it again.")

    @cached_property
    def layout(self) -> bytes:
        """Equal for images whose values lie at the same places."""
        space = self.space
        digest = hashlib.sha256(repr((space.surfaces, space.shape, self.parcels)).encode())
        digest.update(space.affine.tobytes())
        if self.points is not None:
            digest.update(self.points.tobytes())
        return digest.digest()

    def positions(self, points: np.ndarray) -> np.ndarray:
        """Where each point's value is in a map; -1 for point -1 and for points left out."""
        if self.points is None:
            return points
        position = np.full(self.space.size + 1, -1, dtype=np.int32)
        position[self.points] = np.arange(len(self.points))
        return position[points]
