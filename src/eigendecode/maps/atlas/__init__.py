"""An atlas: named regions, each a set of voxels or vertices."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.io.images import name_of, open_image, source_of, with_twin
from eigendecode.io.images.cifti import dense_scalars
from eigendecode.io.images.space import LEFT, RIGHT, Space
from eigendecode.io.names import Names
from eigendecode.maps.atlas.names import check_sides, name_regions, sidecar_of
from eigendecode.maps.atlas.placement import inside_mask
from eigendecode.maps.atlas.regions import Regions, read_regions
from eigendecode.regions import join

PARCELS = "compact parcels"  # the source of an atlas that was made from the images


@dataclass(frozen=True, eq=False, repr=False)
class Atlas:
    """Made by `load_atlas`. `table` has a row per region: index, name, network, x, y, z."""

    table: pd.DataFrame
    regions: Regions
    source: str  # the file name, without its folder
    inside: np.ndarray | None = None  # which of `regions.points` a mask kept
    notes: tuple[str, ...] = ()  # what was assumed while reading it

    def __repr__(self) -> str:
        return f"Atlas({self.source!r}, {len(self.table)} regions, {self.kind})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Atlas:
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.table["name"])

    @property
    def space(self) -> Space:
        return self.regions.space

    @property
    def kind(self) -> str:
        if self.space.surfaces:
            return "surface"
        return "volume" if self.regions.weights is None else "probabilistic"

    @property
    def is_parcels(self) -> bool:
        return self.source == PARCELS

    @cached_property
    def checksum(self) -> str:
        """Changes with anything that changes parcellated values."""
        digest = hashlib.sha256(repr((self.names, self.space.surfaces, self.space.shape)).encode())
        for name, array in self._arrays().items():
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def masked(self, mask: Any) -> Atlas:
        """The atlas that measures only inside `mask` (None: no change). Pictures stay whole."""
        if mask is None:
            return self
        image = open_image(with_twin(source_of(mask)))
        inside = inside_mask(self.regions, image)
        if self.inside is not None:
            inside &= self.inside
        if not inside.any():
            raise InputError(f"The mask {image.name} misses the whole atlas. Check its space.")
        return replace(self, inside=inside, notes=(*self.notes, *_told(image.name, image.notes)))

    def paint(self, values: pd.Series | pd.DataFrame) -> Any:
        """A NIfTI or CIFTI image of values by region name; a DataFrame has a row per map."""
        single = isinstance(values, pd.Series)
        frame = values.to_frame().T if single else values
        maps = self._spread(frame, background=0.0)
        if self.kind == "surface":
            points = np.unique(self.regions.points)
            return dense_scalars(self.space, points, maps[:, points], list(map(str, frame.index)))
        volumes = maps.T.reshape((*self.space.shape, -1), order="F")
        image = nib.Nifti1Image(volumes[..., 0] if single else volumes, self.space.affine)
        image.header.set_xyzt_units("mm")
        return image

    def paint_hemispheres(self, values: pd.Series) -> dict[str, np.ndarray]:
        """A value per vertex of "left" and "right", NaN outside all regions."""
        if self.kind != "surface":
            raise InputError(f"{self.source} is a volume atlas. Give a CIFTI or GIFTI one.")
        (painted,) = self._spread(values.to_frame().T, background=np.nan)
        return {
            side: painted[self.space.span(structure)]
            for side, structure in (("left", LEFT), ("right", RIGHT))
            if structure in self.space.surfaces
        }

    def positions_in(self, names: Sequence[str], source: str) -> np.ndarray:
        """Where each region is in `names`: by name, or by position if one side only counts."""
        joined = join(names, self.names, have_from=source, want_from="the atlas")
        if not joined.by_name:
            check_sides(names, self.regions.sides, self.source, source)
        return joined.positions

    def to_bundle(self) -> Bundle:
        meta = {
            "source": self.source,
            "notes": list(self.notes),
            "surfaces": [list(surface) for surface in self.space.surfaces.items()],
            "shape": list(self.space.shape),
            "table": self.table.to_dict("list"),
        }
        return Bundle(self._arrays(), meta)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Atlas:
        arrays, meta = bundle.arrays, bundle.meta
        space = Space(dict(meta["surfaces"]), tuple(meta["shape"]), arrays["affine"])
        space.check("the stored atlas")
        regions = Regions(space, arrays["sizes"], arrays["points"], arrays.get("weights"))
        table = pd.DataFrame(meta["table"])
        return cls(table, regions, meta["source"], arrays.get("inside"), tuple(meta["notes"]))

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {
            "affine": self.space.affine,
            "sizes": self.regions.sizes,
            "points": self.regions.points,
            "weights": self.regions.weights,
            "inside": self.inside,
        }
        return {name: array for name, array in arrays.items() if array is not None}

    def _spread(self, frame: pd.DataFrame, background: float) -> np.ndarray:
        order = self.positions_in(list(map(str, frame.columns)), "the values to draw")
        regions = self.regions
        maps = np.full((len(frame), self.space.size), background, dtype=np.float32)
        for painted, row in zip(maps, frame.to_numpy(dtype=float)[:, order], strict=True):
            if regions.weights is None:
                painted[regions.points] = row[regions.owners]
            else:
                loads = np.nan_to_num(row)[regions.owners] * regions.weights
                painted[regions.points] = np.bincount(regions.points, loads)[regions.points]
        return maps


def load_atlas(atlas: Any, regions: Names | None = None) -> Atlas:
    """Read a label or probabilistic volume, CIFTI labels, or labels of one or two hemispheres.

    Names come from `regions`, else from a table beside the file, else from the file itself.
    """
    if isinstance(atlas, Atlas):
        if regions is not None:
            raise InputError("This atlas has its names already. Leave out the regions table.")
        return atlas
    source = with_twin(source_of(atlas))
    image = open_image(source)
    found, labels = read_regions(image)
    if regions is None and len(source) == 1:
        regions = sidecar_of(image.name)
    found, table, notes = name_regions(found, labels, image.name, regions)
    file_names = " + ".join(Path(name_of(part)).name for part in source)
    return Atlas(table, found, file_names, notes=_told(image.name, [*image.notes, *notes]))


def _told(name: str, notes: list[str]) -> tuple[str, ...]:
    """Warn now, and keep the words for the report."""
    sentences = tuple(f"{Path(name).name}: {note}." for note in notes)
    for sentence in sentences:
        logging.getLogger(__name__).warning(sentence)
    return sentences
