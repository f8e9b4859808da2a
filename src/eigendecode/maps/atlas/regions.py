"""The voxels or vertices of each region in an atlas image."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images.space import LEFT, RIGHT, Image, Space
from eigendecode.limits import MAX_REGIONS, MAX_VOXELS, check_limit

_LABEL_TOLERANCE = 0.05  # 16-bit storage with a scale factor moves labels by up to this much


@dataclass(frozen=True, eq=False)
class Regions:
    """The points of one region after another: a sparse (regions, points) matrix."""

    space: Space
    sizes: np.ndarray  # points per region
    points: np.ndarray
    weights: np.ndarray | None = None  # probabilistic atlases only

    @cached_property
    def owners(self) -> np.ndarray:
        """The region of each entry of `points`."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def subset(self, kept: np.ndarray) -> "Regions":
        """Those of a mask over the regions."""
        entries = kept[self.owners]
        weights = None if self.weights is None else self.weights[entries]
        return Regions(self.space, self.sizes[kept], self.points[entries], weights)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean in each region of a value per entry, weighted by the size of `weights`."""
        weights = np.ones(len(values)) if self.weights is None else np.abs(self.weights)
        starts = np.cumsum(self.sizes) - self.sizes
        totals = np.add.reduceat(weights, starts, dtype=np.float64)
        return np.add.reduceat(values * weights, starts, dtype=np.float64) / totals

    @cached_property
    def centroids(self) -> np.ndarray:
        """(regions, 3) in millimetres. For volumes only."""
        means = np.stack([self.mean(axis) for axis in self.space.voxels(self.points)], axis=1)
        return means @ self.space.affine[:3, :3].T + self.space.affine[:3, 3]

    @cached_property
    def sides(self) -> np.ndarray:
        """Where each region lies: "L", "R", or "" for both sides or neither."""
        if not self.space.surfaces:
            return np.select([self.centroids[:, 0] < 0, self.centroids[:, 0] > 0], ["L", "R"], "")
        sides = np.full(len(self.sizes), "")
        for side, structure in (("L", LEFT), ("R", RIGHT)):
            if structure in self.space.surfaces:
                span = self.space.span(structure)
                share = self.mean((self.points >= span.start) & (self.points < span.stop))
                sides[share == 1] = side
        return sides


def read_regions(image: Image) -> tuple[Regions, pd.DataFrame]:
    """The regions, and for each its `index` and its `name` in the file ("" for none)."""
    if image.parcels is not None:
        return _read_parcels(image)
    if image.n_maps > 1 and not any(image.label_names.values()):
        return _read_weights(image)
    if image.n_maps > 1:
        title = f" ({image.map_names[0]!r})" if image.map_names else ""
        image.notes.append(f"the first of its {image.n_maps} parcellations is used{title}")
    return _read_labels(image)


def _read_labels(image: Image) -> tuple[Regions, pd.DataFrame]:
    values, *_ = image.maps() if image.n_maps == 1 else [next(image.maps())]
    labelled = np.flatnonzero((np.abs(values) > _LABEL_TOLERANCE) & np.isfinite(values))
    stored = values[labelled].astype(np.float64)
    labels = np.rint(stored)
    if (far := (np.abs(stored - labels) > _LABEL_TOLERANCE) | (np.abs(labels) >= 2**31)).any():
        raise InputError(
            f"{image.name} is not a label atlas: it holds values such as {stored[far][0]:.6g}. "
            "Resample atlases with nearest-neighbour interpolation; give a probabilistic atlas "
            "as one 4-D file."
        )
    if image.space.surfaces:  # FreeSurfer marks vertices outside all regions with -1
        labelled, labels = labelled[labels > 0], labels[labels > 0]
    if not len(labels):
        raise InputError(f"{image.name} has no labels, only background. Check the atlas.")
    points = labelled if image.points is None else image.points[labelled]
    # Each GIFTI hemisphere has its own labels, so the two never merge.
    parts = sorted(image.label_names) or [""]
    keys = labels.astype(np.int64)
    if len(parts) == 2:
        keys += (points >= image.space.span(RIGHT).start) * 2**32
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=keys.min() - 1))
    check_limit(len(starts), MAX_REGIONS, f"regions in {image.name}", "Use a coarser atlas.")
    ids = labels[order[starts]].astype(np.int64)
    names = [
        image.label_names.get(parts[int(key >= 2**32)], {}).get(int(label)) or ""
        for key, label in zip(keys[order[starts]], ids, strict=True)
    ]
    sizes = np.diff(starts, append=len(keys))
    regions = Regions(image.space, sizes, points[order].astype(np.int32))
    return regions, pd.DataFrame({"index": ids, "name": names})


def _read_parcels(image: Image) -> tuple[Regions, pd.DataFrame]:
    """A parcellated CIFTI file lists the points of its parcels, so it is its own atlas."""
    sizes = np.array([len(points) for points in image.parcel_points])
    check_limit(len(sizes), MAX_REGIONS, f"regions in {image.name}", "Use a coarser atlas.")
    if not len(sizes) or not sizes.all():
        raise InputError(f"{image.name} has empty parcels. Give its .dlabel.nii as the atlas.")
    regions = Regions(image.space, sizes, np.concatenate(image.parcel_points).astype(np.int32))
    return regions, pd.DataFrame({"index": np.arange(1, len(sizes) + 1), "name": image.parcels})


def _read_weights(image: Image) -> tuple[Regions, pd.DataFrame]:
    check_limit(image.n_maps, MAX_REGIONS, f"regions in {image.name}", "Use a coarser atlas.")
    points, weights, total = [], [], 0
    for number, values in enumerate(image.maps(), start=1):
        kept = np.flatnonzero(values != 0)
        kept = kept[np.isfinite(values[kept])]
        if not len(kept):
            raise InputError(f"Map {number} of the atlas {image.name} is empty. Remove it.")
        total += len(kept)
        check_limit(total, MAX_VOXELS, f"weights in {image.name}", "Set the smallest to 0.")
        points.append((kept if image.points is None else image.points[kept]).astype(np.int32))
        weights.append(values[kept].astype(np.float32))
    if all(map(_holds_labels, points, weights)):
        raise InputError(
            f"{image.name} is a stack of {image.n_maps} label volumes, not a map for each region. "
            "Save the one you mean as its own file, as with nilearn.image.index_img."
        )
    sizes = np.array([len(region) for region in points])
    regions = Regions(image.space, sizes, np.concatenate(points), np.concatenate(weights))
    names = image.map_names if len(set(image.map_names)) == image.n_maps else ""
    return regions, pd.DataFrame({"index": np.arange(1, image.n_maps + 1), "name": names})


def _holds_labels(points: np.ndarray, values: np.ndarray) -> bool:
    """Percentages are whole numbers too, but seldom the same in neighbouring voxels."""
    if (values != np.rint(values)).any() or values.min() < 0 or not np.ptp(values):
        return False
    repeats = np.diff(values)[np.diff(points) == 1] == 0
    return bool(repeats.sum() > len(repeats) / 2)
