"""CIFTI-2 files, dense and parcellated.

nibabel parses the XML. Its image class is not used for files: it refuses the all-zero voxel
sizes that Connectome Workbench writes, which mean nothing in CIFTI.
"""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import cifti2

from eigendecode.errors import InputError
from eigendecode.io.images_nifti import Values, open_bytes
from eigendecode.io.images_space import Image, Space
from eigendecode.limits import MAX_VOXELS, check_limit

_XML_EXTENSION = 32
_VALUES_HELD = 2**23
_VALUES_READ = 2**18


def is_cifti(header: Any) -> bool:
    return 3000 <= header["intent_code"] < 3100


def open_cifti(path: Path, header: Any) -> Image:
    values = Values(path, header, header.get_data_offset())
    shape = tuple(map(int, header.get_data_shape()[4:]))
    axes = _parse(_read_xml(path, header))

    def maps() -> Iterator[np.ndarray]:
        # The file holds all maps of one point together, so a long series takes several passes.
        n_maps, n_points = shape
        held, read = max(_VALUES_HELD // n_points, 1), max(_VALUES_READ // n_maps, 1)
        batch = np.empty((min(held, n_maps), n_points), values.dtype)
        for first in range(0, n_maps, held):
            count = min(held, n_maps - first)
            for index, block in enumerate(values.blocks(read * n_maps, n_points * n_maps)):
                wanted = block.reshape(-1, n_maps)[:, first : first + count]
                batch[:count, index * read : (index + 1) * read] = wanted.T
            yield from map(values.scaled, batch[:count])

    return _describe(str(path), axes, shape, maps)


def wrap_cifti(loaded: Any, name: str) -> Image:
    """A nibabel image that the caller holds."""
    axes = _axes(loaded.header)
    return _describe(name, axes, loaded.shape, lambda: iter(np.asanyarray(loaded.dataobj)))


def dense_scalars(space: Space, points: np.ndarray, maps: np.ndarray, names: list[str]) -> Any:
    """A .dscalar.nii image of `maps` (maps, points), for ascending `points`."""
    parts = []
    for structure, count in space.surfaces.items():
        span = space.span(structure)
        vertices = points[(points >= span.start) & (points < span.stop)] - span.start
        if len(vertices):
            parts.append(cifti2.BrainModelAxis.from_surface(vertices, count, structure))
    if len(voxels := points[points >= space.n_vertices]):
        parts.append(
            cifti2.BrainModelAxis(
                "other", space.voxels(voxels).T, affine=space.affine, volume_shape=space.shape
            )
        )
    image = cifti2.Cifti2Image(maps, (cifti2.ScalarAxis(names), sum(parts[1:], parts[0])))
    image.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
    return image


def _read_xml(path: Path, header: Any) -> bytes:
    with open_bytes(path) as file:
        file.seek(header.single_vox_offset)
        while (room := header.get_data_offset() - file.tell()) >= 16:
            size, code = struct.unpack(f"{header.endianness}ii", file.read(8))
            if not 8 <= size <= room:
                break
            content = file.read(size - 8)
            if code == _XML_EXTENSION:
                return content.rstrip(b"\0")
    raise InputError(f"{path} lacks its CIFTI description. It is damaged: copy it again.")


@lru_cache(maxsize=4)
def _parse(xml: bytes) -> tuple[Any, ...]:
    parser = cifti2.parse_cifti2.Cifti2Parser()
    parser.parse(string=xml)
    return _axes(parser.header)


def _axes(header: Any) -> tuple[Any, ...]:
    # nibabel allocates what the XML claims before it compares that with anything.
    claimed = sum(abs(model.index_count) for part in header.matrix for model in part.brain_models)
    check_limit(claimed, MAX_VOXELS // 32, "points in a CIFTI header", "Export the file again.")
    return tuple(header.get_axis(index) for index in sorted(header.mapped_indices))


def _describe(
    name: str, axes: tuple[Any, ...], shape: tuple[int, ...], maps: Callable[[], Iterator[Any]]
) -> Image:
    spatial = [isinstance(axis, cifti2.BrainModelAxis | cifti2.ParcelsAxis) for axis in axes]
    if spatial != [False, True]:
        raise InputError(
            f"{name} holds connectivity, not maps. Give scalars or a series: .dscalar.nii, "
            ".dtseries.nii, .pscalar.nii or .ptseries.nii."
        )
    rows, columns = axes
    if shape != (len(rows), len(columns)):
        raise InputError(f"{name} and its CIFTI description differ in size. Export it again.")
    surfaces = {str(structure): int(count) for structure, count in columns.nvertices.items()}
    space = Space(surfaces)
    if columns.affine is not None:
        grid = tuple(map(int, columns.volume_shape))
        space = Space(surfaces, grid, np.array(columns.affine, dtype=np.float64))
    image = Image(name, space, len(rows), maps)
    image.map_names = tuple(map(str, getattr(rows, "name", ())))
    if isinstance(rows, cifti2.LabelAxis):
        image.label_names = {"": {key: label[0] for key, label in rows.label[0].items()}}
    if isinstance(columns, cifti2.ParcelsAxis):
        image.parcels = tuple(map(str, columns.name))
    else:
        image.points = _points(columns, space)
    return image


def _points(models: Any, space: Space) -> np.ndarray:
    points = np.full(len(models), -1, dtype=np.int64)
    for structure, count in space.surfaces.items():
        here = models.name == structure
        vertices = np.ravel_multi_index([models.vertex[here]], (count,))  # refuses one past it
        points[here] = space.span(structure).start + vertices
    if (voxels := points < 0).any():
        flat = np.ravel_multi_index(models.voxel[voxels].T, space.shape, order="F")
        points[voxels] = space.n_vertices + flat
    return points
