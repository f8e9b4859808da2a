"""An atlas for images that have none: compact parcels of the brain that they measure."""

from collections import Counter
from collections.abc import Sequence

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images import Source, open_image, source_of, with_twin
from eigendecode.io.images.space import Image, Space, is_measured
from eigendecode.maps.atlas import PARCELS, Atlas, load_atlas
from eigendecode.maps.atlas.mesh import STRUCTURES, places_on
from eigendecode.maps.atlas.placement import inside_mask, positions_for
from eigendecode.maps.atlas.regions import Regions
from eigendecode.regions import AXES

N_PARCELS, MOST_SINGLE = 1_000, 1_500  # an analysis takes time in the cube of their number
MEASURED_IN = 0.95  # of the maps. Not in all, since a voxel may be 0 by rounding
LARGEST_BRAIN = 3e6  # mm³
ROUNDS = 6  # of k-means


def make_parcels(sources: Sequence[Source], mask: object, mesh: Bundle | None) -> Atlas:
    """Only where the maps have values counts. Neither a value nor a label does."""
    if (first := open_image(sources[0])).parcels is not None:
        return load_atlas(sources[0]).masked(mask)
    if (space := _shared_space(sources)).surfaces and mesh is None:
        raise InputError(
            f"{first.name} is on a surface. Give its two surface files as --mesh, so that it can "
            "be divided into parcels, or give a surface --atlas."
        )
    points, notes = _measured_points(sources, space), list[str]()
    if mask is not None and len(points):
        whole = Regions(space, np.array([len(points)]), points)
        points = points[inside_mask(whole, open_image(with_twin(source_of(mask))))]
    elif not space.surfaces and len(points) * abs(np.linalg.det(space.affine)) > LARGEST_BRAIN:
        points, notes = _within_brain(space, points)
    if len(points) < 2:
        raise InputError(
            f"Almost no voxel{' of the mask' * (mask is not None)} has a value in "
            f"{MEASURED_IN:.0%} of the maps; NaN and 0 count as not measured. Use unthresholded "
            "maps in one space."
        )
    places = places_on(mesh, space, points)
    owners = np.arange(len(points))
    if len(points) > MOST_SINGLE:
        owners = _divided(space, points, places, mesh)
    order = np.argsort(owners, kind="stable")
    regions = Regions(space, np.bincount(owners), points[order].astype(np.int32))
    centres = pd.DataFrame(places).groupby(owners).mean().round(2).set_axis(AXES, axis=1)
    table = pd.DataFrame({"index": centres.index + 1, "name": _names(centres)}).join(centres)
    unit = "vertices and voxels" if space.surfaces else "voxels"
    how = f"were divided into {len(table):,} compact parcels"
    how = "are the regions" if len(table) == len(points) else how
    told = f"The {len(points):,} {unit} that {MEASURED_IN:.0%} of the maps measure {how}."
    return Atlas(table, regions, PARCELS, notes=(*notes, told))


def _shared_space(sources: Sequence[Source]) -> Space:
    """The grid that most of the images have."""
    counts, examples = Counter[bytes](), dict[bytes, tuple[str, Space]]()
    for image in map(open_image, sources):
        counts[image.layout] += 1
        examples[image.layout] = image.name, image.space
    name, space = examples[max(counts, key=lambda layout: (counts[layout], layout))]
    for other, own in examples.values():
        # Standard spaces share their axes. A scanner tilts them anew for each session.
        if nib.affines.obliquity(np.linalg.solve(space.affine, own.affine)).max() > 1e-3:
            raise InputError(
                f"The voxels of {other} are tilted against those of {name}, as in each subject's "
                "own space. Normalise the images to one standard space."
            )
    return space


def _measured_points(sources: Sequence[Source], space: Space) -> np.ndarray:
    counts, n_maps, layout = np.zeros(space.size, np.int32), 0, b""
    for image in map(open_image, sources):
        if image.layout != layout:
            layout, positions = image.layout, positions_for(space, image)
        for values in image.maps():
            counts += np.append(is_measured(values), False)[positions]
            n_maps += 1
    return np.flatnonzero(counts >= MEASURED_IN * n_maps)


def _within_brain(space: Space, points: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Maps that were never masked have values in the eyes, the skull and the air."""
    from nilearn.datasets import load_mni152_brain_mask

    template: Image = open_image((load_mni152_brain_mask(resolution=2),))
    inside = inside_mask(Regions(space, np.array([len(points)]), points), template)
    volume = np.count_nonzero(next(template.maps())) * abs(np.linalg.det(template.space.affine))
    if inside.sum() * abs(np.linalg.det(space.affine)) > 0.8 * volume:
        return points[inside], ["The maps have values outside the brain, so MNI's mask was used."]
    return points, ["The maps fill more than any brain and are not in MNI space. Give --mask."]


def _divided(
    space: Space, points: np.ndarray, places: np.ndarray, mesh: Bundle | None
) -> np.ndarray:
    """Each point's parcel, from 0. No parcel crosses the midline or leaves its surface."""
    ends = np.cumsum([0, *space.surfaces.values()])[1:]
    parts = np.searchsorted(ends, points, "right") + (points >= space.n_vertices) * (
        places[:, 0] > 0
    )
    owners = np.zeros(len(points), dtype=np.int64)
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        own = _compact(places[rows], max(round(N_PARCELS * len(rows) / len(points)), 1))
        if mesh is not None and part < len(ends):
            structure = list(space.surfaces)[part]
            vertices = points[rows] - space.span(structure).start
            own = _along_surface(own, vertices, mesh, STRUCTURES[structure])
        owners[rows] = own + part * len(points)
    return np.unique(owners, return_inverse=True)[1]


def _compact(places: np.ndarray, count: int) -> np.ndarray:
    """k-means from boxes of equal size, so that nothing is left to chance."""

    def boxes(own: np.ndarray, count: int) -> list[np.ndarray]:
        if count == 1:
            return [own.mean(axis=0)]
        own, half = own[np.argsort(own[:, own.var(axis=0).argmax()], kind="stable")], count // 2
        cut = len(own) * half // count
        return boxes(own[:cut], half) + boxes(own[cut:], count - half)

    centres = np.array(boxes(places, count))
    for _ in range(ROUNDS):
        owners = KDTree(centres).query(places)[1]
        centres = pd.DataFrame(places).groupby(owners).mean().to_numpy()
    return owners


def _along_surface(owners: np.ndarray, vertices: np.ndarray, mesh: Bundle, side: str) -> np.ndarray:
    """Grow each parcel anew from its middle, so that none jumps across a sulcus."""
    places, faces = mesh.arrays[f"{side}_points"], mesh.arrays[f"{side}_faces"]
    starts, ends = np.unique([faces.ravel(), np.roll(faces, 1, axis=1).ravel()], axis=1)
    lengths = np.linalg.norm(places[starts] - places[ends], axis=1) + 1e-6
    links = sparse.csr_array((lengths, (starts, ends)), (len(places),) * 2)
    centres = pd.DataFrame(places[vertices]).groupby(owners).mean()
    seeds = np.unique(vertices[KDTree(places[vertices]).query(centres)[1]])
    nearest = dijkstra(links, False, seeds, return_predecessors=True, min_only=True)[2][vertices]
    return np.where(nearest < 0, len(seeds), np.searchsorted(seeds, nearest))


def _names(centres: pd.DataFrame) -> pd.Series:
    """By the centre in millimetres: L42_A18_S6 is 42 left, 18 anterior and 6 superior."""
    words = [
        [f"{ways[int(mm >= 0)]}{abs(mm):.0f}" for mm in centres[axis]]
        for axis, ways in zip(AXES, ("LR", "PA", "IS"), strict=True)
    ]
    names = pd.Series(map("_".join, zip(*words, strict=True)))
    earlier = names.groupby(names).cumcount()
    return names.mask(earlier > 0, names + "_" + (earlier + 1).astype(str))
