"""CIFTI-2 files, dense and parcellated.

nibabel parses the XML. Its image class is not used for files: it refuses the all-zero voxel
sizes that Connectome Workbench writes, which mean nothing in CIFTI.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayProxy

from eigendecode.errors import InputError
from eigendecode.io.images.nifti import open_bytes, read_blocks, read_header, scaled
from eigendecode.io.images.space import Image, Space, check_real
from eigendecode.io.opening import damaged, reading
from eigendecode.limits import check_limit

_DESCRIPTION = "The CIFTI description", "description of an image"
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


def open_cifti(header: Any, values: ArrayProxy) -> Image:
    name, shape = str(values.file_like), values.shape[4:]
    rows, columns = _axes(header, values)

    def maps() -> Iterator[np.ndarray]:
        # The file holds all maps of one point together, so a long series takes several passes.
        n_maps, n_points = shape
        held, read = max(_VALUES_HELD // n_points, 1), max(_VALUES_READ // n_maps, 1)
        batch = np.empty((min(held, n_maps), n_points), values.dtype)
        for first in range(0, n_maps, held):
            count = min(held, n_maps - first)
            for index, block in enumerate(read_blocks(values, read * n_maps)):
                wanted = block.reshape(-1, n_maps)[:, first : first + count]
                batch[:count, index * read : (index + 1) * read] = wanted.T
            yield from (scaled(stored, values) for stored in batch[:count])

    return _describe(name, rows, columns, shape, maps)


def read_connectivity(path: Path) -> tuple[np.ndarray, tuple[str, ...], tuple[str, ...]]:
    """The weights of a .pconn.nii file, and the parcels of its rows and columns."""
    header, values = read_header(path)
    (rows, columns), shape = _axes(header, values), values.shape[4:]
    if not isinstance(rows, cifti2.ParcelsAxis) or not columns.parcels:
        raise InputError(f"{path} holds no connectivity between parcels. Check the file.")
    if shape != (rows.size, columns.size):
        raise InputError(f"{path} and its CIFTI description differ in size. Export it again.")
    (stored,) = read_blocks(values, rows.size * columns.size)
    matrix = scaled(stored, values).reshape(shape, order="F")
    return matrix, tuple(map(str, rows.name)), columns.parcels


def _axes(header: Any, values: ArrayProxy) -> tuple[Any, _Columns]:
    check_real(values.dtype, name := str(values.file_like))
    with reading(name, "CIFTI file"), open_bytes(name) as file:
        extensions = header.from_fileobj(file, check=False).extensions
    described = [part.content for part in extensions if isinstance(part, cifti2.Cifti2Extension)]
    if not described:
        raise damaged(name, "CIFTI file", "it lacks its description")
    try:
        return _parse(described[0])
    except InputError as error:  # what is parsed once for many files cannot name this one
        raise InputError(f"{name}: {error}") from error


def wrap_cifti(loaded: Any, name: str) -> Image:
    """A nibabel image that the caller holds."""
    with reading(name, "CIFTI image"):
        rows, columns = loaded.header.get_axis(0), loaded.header.get_axis(1)

    def maps() -> Iterator[np.ndarray]:
        with reading(name, "CIFTI image"):
            return iter(np.asanyarray(loaded.dataobj))

    return _describe(name, rows, _columns(columns), loaded.shape, maps)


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


def _parse(xml: bytes) -> tuple[Any, _Columns]:
    """Each axis on its own: the spatial one is slow to parse, and most files share it."""
    with reading(*_DESCRIPTION):
        root = ElementTree.fromstring(xml)
    if not root.get("Version", "").startswith("2"):
        raise InputError("It is not CIFTI-2. Upgrade it with wb_command -file-convert.")
    axes = {
        dimension.strip(): ElementTree.tostring(axis)
        for axis in root.iter("MatrixIndicesMap")
        for dimension in axis.get("AppliesToMatrixDimension", "").split(",")
    }
    return _parse_axis(axes.get("0", b""), 0), _parse_columns(axes.get("1", b""))


def _parse_axis(xml: bytes, dimension: int) -> Any:
    whole = b'<CIFTI Version="2"><Matrix>%b</Matrix></CIFTI>' % xml
    with reading(*_DESCRIPTION):
        header = cifti2.Cifti2Extension.from_bytes(whole).get_object()
        models = list(header.get_index_map(dimension).brain_models)
    # nibabel allocates what the XML claims before it compares that with anything.
    claimed = sum(abs(model.index_count or 0) for model in models)
    check_limit(claimed, _MAX_POINTS, "points in a CIFTI header", "Export the file again.")
    with reading(*_DESCRIPTION):
        return header.get_axis(dimension)


@lru_cache(maxsize=4)
def _parse_columns(xml: bytes) -> _Columns:
    return _columns(_parse_axis(xml, 1))


def _columns(axis: Any) -> _Columns:
    if not _is_spatial(axis):
        raise damaged(*_DESCRIPTION, "its columns are not places in the brain")
    surfaces = {str(structure): int(count or 0) for structure, count in axis.nvertices.items()}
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
    if shape != (rows.size, columns.size):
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
        with reading(*_DESCRIPTION):
            within = np.ravel_multi_index([indices], (space.surfaces[name],))
        points.append(space.span(name).start + within)
    if len(voxels):
        with reading(*_DESCRIPTION):
            within = np.ravel_multi_index(voxels.T, space.shape, order="F")
        points.append(space.n_vertices + within)
    return np.concatenate(points)
