"""CIFTI-2 files, dense and parcellated.

nibabel parses the XML. Its image class is not used for files: it refuses the all-zero voxel
sizes that Connectome Workbench writes, which mean nothing in CIFTI.
"""

import struct
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from nibabel import cifti2

from eigendecode.errors import InputError
from eigendecode.io.images.nifti import Values, open_bytes
from eigendecode.io.images.space import Image, Space
from eigendecode.limits import check_limit

_XML_EXTENSION = 32
_VALUES_HELD = 2**23
_VALUES_READ = 2**18
_MAX_POINTS = 2**22


class _Columns(NamedTuple):
    space: Space
    size: int
    points: np.ndarray | None = None
    parcels: tuple[str, ...] | None = None
    parcel_points: tuple[np.ndarray, ...] = ()


def is_cifti(header: Any) -> bool:
    return 3000 <= header["intent_code"] < 3100


def open_cifti(path: Path, header: Any) -> Image:
    values = Values(path, header, header.get_data_offset())
    shape = tuple(map(int, header.get_data_shape()[4:]))
    rows, columns = _parse(_read_xml(path, header))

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

    return _describe(str(path), rows, columns, shape, maps)


def wrap_cifti(loaded: Any, name: str) -> Image:
    """A nibabel image that the caller holds."""
    rows, columns = loaded.header.get_axis(0), _columns(loaded.header.get_axis(1))
    return _describe(name, rows, columns, loaded.shape, lambda: iter(np.asanyarray(loaded.dataobj)))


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


def _parse(xml: bytes) -> tuple[Any, _Columns]:
    """Each axis on its own: the spatial one is slow to parse, and most files share it."""
    root = ElementTree.fromstring(xml)
    if not root.get("Version", "").startswith("2"):
        raise ValueError("it is not CIFTI-2; wb_command -file-convert upgrades it")
    axes = {
        dimension.strip(): ElementTree.tostring(axis)
        for axis in root.iter("MatrixIndicesMap")
        for dimension in axis.attrib["AppliesToMatrixDimension"].split(",")
    }
    return _parse_axis(axes["0"], 0), _parse_columns(axes["1"])


def _parse_axis(xml: bytes, dimension: int) -> Any:
    parser = cifti2.parse_cifti2.Cifti2Parser()
    parser.parse(string=b'<CIFTI Version="2"><Matrix>%b</Matrix></CIFTI>' % xml)
    # nibabel allocates what the XML claims before it compares that with anything.
    models = parser.header.get_index_map(dimension).brain_models
    claimed = sum(abs(model.index_count) for model in models)
    check_limit(claimed, _MAX_POINTS, "points in a CIFTI header", "Export the file again.")
    return parser.header.get_axis(dimension)


@lru_cache(maxsize=4)
def _parse_columns(xml: bytes) -> _Columns:
    return _columns(_parse_axis(xml, 1))


def _columns(axis: Any) -> _Columns:
    if not _is_spatial(axis):
        raise ValueError("its columns are not places in the brain")
    surfaces = {str(structure): int(count) for structure, count in axis.nvertices.items()}
    space = Space(surfaces)
    if axis.affine is not None:
        grid = tuple(map(int, axis.volume_shape))
        space = Space(surfaces, grid, np.array(axis.affine, dtype=np.float64))
    if isinstance(axis, cifti2.ParcelsAxis):
        members = tuple(map(partial(_number, space), axis.vertices, axis.voxels))
        return _Columns(space, len(axis), None, tuple(map(str, axis.name)), members)
    points = np.empty(len(axis), dtype=np.int64)
    rows = {name: np.flatnonzero(axis.name == name) for name in surfaces}
    vertices = {name: axis.vertex[here] for name, here in rows.items()}
    order = np.concatenate([*rows.values(), np.flatnonzero(axis.volume_mask)])
    points[order] = _number(space, vertices, axis.voxel[axis.volume_mask])
    return _Columns(space, len(axis), points)


def _is_spatial(axis: Any) -> bool:
    return isinstance(axis, cifti2.BrainModelAxis | cifti2.ParcelsAxis)


def _describe(
    name: str,
    rows: Any,
    columns: _Columns,
    shape: tuple[int, ...],
    maps: Callable[[], Iterator[np.ndarray]],
) -> Image:
    if _is_spatial(rows):
        raise InputError(
            f"{name} holds connectivity, not maps. Give scalars or a series: .dscalar.nii, "
            ".dtseries.nii, .pscalar.nii or .ptseries.nii."
        )
    if shape != (len(rows), columns.size):
        raise InputError(f"{name} and its CIFTI description differ in size. Export it again.")
    image = Image(name, columns.space, len(rows), maps, columns.points, columns.parcels)
    image.parcel_points = columns.parcel_points
    image.map_names = tuple(map(str, getattr(rows, "name", ())))
    if isinstance(rows, cifti2.LabelAxis):
        image.label_names = {"": {key: label[0] for key, label in rows.label[0].items()}}
    return image


def _number(space: Space, vertices: dict[str, np.ndarray], voxels: np.ndarray) -> np.ndarray:
    """The points of vertices by surface, then of voxels. Any outside `space` is an error."""
    points = [np.empty(0, dtype=np.int64)]
    for name, indices in vertices.items():
        within = np.ravel_multi_index([indices], (space.surfaces[name],))
        points.append(space.span(name).start + within)
    if len(voxels):
        points.append(space.n_vertices + np.ravel_multi_index(voxels.T, space.shape, order="F"))
    return np.concatenate(points)
