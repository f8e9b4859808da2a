"""Cortical meshes, and where the regions of a surface atlas lie on one."""

import os
from collections.abc import Sequence
from xml.parsers.expat import ExpatError

import numpy as np
from nibabel.affines import apply_affine

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images.space import LEFT, RIGHT, Space
from eigendecode.maps.atlas import Atlas

SIDES = ("left", "right")
STRUCTURES = dict(zip((LEFT, RIGHT), SIDES, strict=True))


def load_mesh(paths: Sequence[str | os.PathLike[str]]) -> Bundle:
    """Read two hemispheres. A GIFTI file's own statement of its side outranks the order."""
    if isinstance(paths, str | os.PathLike) or len(paths) != len(SIDES):
        raise InputError("A mesh is two surface files. Give the left hemisphere, then the right.")
    arrays: dict[str, np.ndarray] = {}
    for position, path in zip(SIDES, paths, strict=True):
        points, faces, side = _read_surface(path)
        arrays |= {f"{side or position}_points": points, f"{side or position}_faces": faces}
    if len(arrays) < 2 * len(SIDES):
        raise InputError("Both mesh files hold the same hemisphere. Give a left and a right one.")
    return Bundle(arrays)


def _read_surface(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray, str | None]:
    import nibabel
    from nilearn.surface import load_surf_mesh

    try:
        mesh = load_surf_mesh(os.fspath(path))
    except (ValueError, OSError, EOFError, ExpatError) as error:
        raise InputError(
            f"{path} is not a readable surface mesh. Give a .surf.gii or FreeSurfer surface file."
        ) from error
    side = None
    if os.fspath(path).endswith(".gii"):
        image = nibabel.GiftiImage.from_filename(path)
        stated = {part.meta.get("AnatomicalStructurePrimary") for part in [image, *image.darrays]}
        side = next((side for side in SIDES if f"Cortex{side.title()}" in stated), None)
    return np.asarray(mesh.coordinates, np.float32), np.asarray(mesh.faces, np.int32), side


def centres_on(mesh: Bundle, atlas: Atlas | None) -> np.ndarray:
    """(regions, 3) in the mesh's millimetres. Refuses an atlas that does not fit it."""
    if atlas is None or atlas.kind != "surface":
        raise InputError("A mesh needs images or an atlas on a surface, such as CIFTI or GIFTI.")
    places = places_on(mesh, atlas.space, atlas.regions.points)
    return np.column_stack([atlas.regions.mean(axis) for axis in places.T])


def places_on(mesh: Bundle | None, space: Space, points: np.ndarray) -> np.ndarray:
    """(points, 3) in millimetres: a vertex's on the mesh, and a voxel's by the affine."""
    vertices = np.full((space.n_vertices, 3), np.nan)
    for (structure, side), outward in zip(STRUCTURES.items(), (-1, 1), strict=True):
        if mesh is None or structure not in space.surfaces:
            continue
        if len(own := mesh.arrays[f"{side}_points"]) != space.surfaces[structure]:
            raise InputError(
                f"The {side} mesh has {len(own):,} vertices but the atlas or the images have "
                f"{space.surfaces[structure]:,}. Give a mesh in their own space."
            )
        overlap = max(-(outward * own[:, 0]).min(), 0)  # inflated hemispheres move to their sides
        vertices[space.span(structure)] = own + np.array([outward * overlap, 0, 0])
    places, is_voxel = np.empty((len(points), 3)), points >= space.n_vertices
    places[~is_voxel] = vertices[points[~is_voxel]]
    if is_voxel.any():
        places[is_voxel] = apply_affine(space.affine, space.voxels(points[is_voxel]).T)
    return places
