"""An atlas's regions laid over an image's own voxels and vertices. Images are never resampled."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from eigendecode.errors import InputError
from eigendecode.io.images.space import Image, Space, is_measured
from eigendecode.limits import MAX_VOXELS
from eigendecode.maps.atlas.regions import Regions

_ROUND_UP = 0.5 + 1e-4  # a tie between two voxels falls the same way despite float32 headers


def place(regions: Regions, image: Image) -> tuple[np.ndarray, np.ndarray]:
    """(entries, positions): entry e of `regions.points` is measured by the value at position p.

    Each voxel of the image takes the regions of the nearest atlas voxel. Its grid is continued
    past the field of view, where positions are -1, so that coverage can be counted.
    """
    entries = np.flatnonzero(regions.points < regions.space.n_vertices)
    points = _shared_vertices(regions.space, image)[regions.points[entries]]
    in_volume = np.flatnonzero(regions.points >= regions.space.n_vertices)
    if len(in_volume) and image.space.n_voxels:
        found, voxels = _voxels_within(regions.space, regions.points[in_volume], image)
        in_volume, voxels = in_volume[found], _number(voxels, image.space)
    else:
        voxels = np.full(len(in_volume), -1)
    entries, points = np.concatenate([entries, in_volume]), np.concatenate([points, voxels])
    order = np.argsort(regions.owners[entries], kind="stable")
    return entries[order], image.positions(points[order])


def inside_mask(regions: Regions, mask: Image) -> np.ndarray:
    """Which entries of `regions.points` the mask keeps."""
    if mask.n_maps != 1 or mask.parcels is not None:
        raise InputError(f"The mask {mask.name} must be one map of voxels or vertices.")
    (values,) = mask.maps()
    kept = is_measured(values)
    if kept.any() and not np.allclose(values[kept], values[kept][0], rtol=1e-3, atol=0):
        raise InputError(
            f"The mask {mask.name} has more than two values. Threshold it to 0 and 1 first."
        )
    return np.append(kept, False)[positions_for(regions.space, mask)[regions.points]]


def positions_for(space: Space, image: Image) -> np.ndarray:
    """For every point of `space`, the position of the image's nearest value, or -1."""
    layers = _layers(np.zeros(3, dtype=int), np.array(space.shape))
    voxels = [_number(_nearest(layer, space, image.space), image.space) for layer in layers]
    return image.positions(np.concatenate([_shared_vertices(space, image), *voxels]))


def _shared_vertices(atlas: Space, image: Image) -> np.ndarray:
    """The image's point for each of the atlas's vertices."""
    if not atlas.surfaces and not image.space.n_voxels:
        raise InputError(
            f"{image.name} is on a surface and the atlas is a volume. Use a CIFTI or GIFTI atlas."
        )
    if atlas.surfaces and not image.space.surfaces:
        raise InputError(
            f"{image.name} is a volume and the atlas is on a surface. Use a NIfTI atlas."
        )
    same = np.empty(atlas.n_vertices, dtype=np.int64)
    for structure, count in atlas.surfaces.items():
        title = structure.removeprefix("CIFTI_STRUCTURE_").lower()
        if structure not in image.space.surfaces:
            raise InputError(
                f"{image.name} lacks the atlas's surface {title}. Give both hemispheres, in "
                "files whose names differ only in hemi-L and hemi-R."
            )
        if image.space.surfaces[structure] != count:
            raise InputError(
                f"{image.name} has {image.space.surfaces[structure]:,} vertices in {title} and "
                f"the atlas has {count:,}. Use an atlas on the same mesh."
            )
        same[atlas.span(structure)] = image.space.span(structure).start + np.arange(count)
    return same


def _voxels_within(atlas: Space, points: np.ndarray, image: Image) -> tuple[np.ndarray, np.ndarray]:
    """(index into `points`, image voxel) for each image voxel that is nearest to one of them."""
    voxels = atlas.voxels(points)
    to_image = np.linalg.solve(image.space.affine, atlas.affine)
    if np.allclose(to_image, np.eye(4), atol=1e-4, rtol=0):
        return np.arange(len(points)), voxels
    ends = zip(voxels.min(axis=1) - 0.5, voxels.max(axis=1) + 0.5, strict=True)
    corners = to_image[:3, :3] @ np.array(list(itertools.product(*ends))).T + to_image[:3, 3:]
    low, high = np.floor(corners.min(axis=1)), np.ceil(corners.max(axis=1)) + 1
    if math.prod(high - low) > MAX_VOXELS or np.abs(corners).max() > 2**30:
        raise InputError(
            f"The voxels of {image.name} are far smaller than the atlas's, or far from them. "
            "Check that both are in one space, in millimetres."
        )
    used = np.zeros(atlas.size + 1, dtype=bool)
    used[points] = True
    near, within = [], []
    for layer in _layers(low.astype(int), high.astype(int)):
        nearest = _number(_nearest(layer, image.space, atlas), atlas)
        near.append(nearest[used[nearest]])
        within.append(layer[:, used[nearest]])
    # Several image voxels may share an atlas voxel, and several regions may overlap in it.
    nearest = np.concatenate(near)
    counts = np.bincount(nearest, minlength=atlas.size)
    repeats, first = counts[points], (np.cumsum(counts) - counts)[points]
    found = np.repeat(np.arange(len(points)), repeats)
    ranks = np.arange(len(found)) + np.repeat(first - (np.cumsum(repeats) - repeats), repeats)
    return found, np.concatenate(within, axis=1)[:, np.argsort(nearest, kind="stable")[ranks]]


def _layers(low: np.ndarray, high: np.ndarray) -> Iterator[np.ndarray]:
    """The voxels of a box, x fastest, a slice at a time so that memory stays small."""
    plane = np.indices((*(high - low)[:2], 1)).reshape(3, -1, order="F") + low[:, None]
    for depth in range(high[2] - low[2]):
        yield plane + np.array([[0], [0], [depth]])


def _nearest(voxels: np.ndarray, source: Space, target: Space) -> np.ndarray:
    move = np.linalg.solve(target.affine, source.affine)
    moved = np.floor(move[:3, :3] @ voxels + move[:3, 3:] + _ROUND_UP)
    return moved.clip(-1, 2**30).astype(np.int64)


def _number(voxels: np.ndarray, space: Space) -> np.ndarray:
    """The point of each voxel; -1 outside the grid."""
    (x, y, z), (width, length, _) = voxels, space.shape
    within = ((voxels >= 0) & (voxels < np.array(space.shape)[:, None])).all(axis=0)
    return np.where(within, space.n_vertices + x + width * (y + length * z), -1)
