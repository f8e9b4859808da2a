"""Where regions lie, as far as that is known, and the best picture that this allows."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import nibabel
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import StepPatch

from eigendecode.datasets.named import read_anatomy
from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.io.images import open_image
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.atlas.mesh import centres_on
from eigendecode.maps.atlas.weighing import weight_images
from eigendecode.regions import join, joins_by_name, names_of, region_key
from eigendecode.report import style
from eigendecode.report.brain.cortex import Cortex
from eigendecode.report.brain.glass import Centres, GlassBrain
from eigendecode.report.view import View

logger = logging.getLogger(__name__)
Paths = Sequence[str | os.PathLike[str]]
BY_POSITION = (
    "The regions or the atlas have no names, so the two were joined by position. The pictures are "
    "right only if both list the regions in the same order."
)


class Anatomy:
    """Draws patterns over the regions that index `basis`, joined to the atlas by name."""

    def __init__(
        self,
        basis: pd.DataFrame,
        atlas: Atlas | None = None,
        mesh: Bundle | None = None,
        table: pd.DataFrame | None = None,
    ) -> None:
        self.atlas, self.by_position = atlas, False
        self.lacks_mesh = atlas is not None and atlas.kind == "surface" and mesh is None
        self.regions = [str(name) for name in basis.index]
        table = table if atlas is None else atlas.table
        self.table = pd.DataFrame(index=self.regions)
        if table is not None:
            own, names = names_of(basis.T), table["name"]
            if joins_by_name(own, list(names)):  # the atlas may have more regions than the maps
                table = table[names.map(region_key).isin(set(map(region_key, self.regions)))]
            wanted = own or len(basis)
            found = join(list(table["name"]), wanted, have_from="the atlas", want_from="the maps")
            self.table = table.set_index("name").iloc[found.positions]
            self.by_position = not found.by_name and list(self.table.index) != self.regions
        self.earlier: Anatomy | None = None  # the study's own, once another atlas was given
        if atlas is not None and self.by_position:
            atlas.positions_in(self.regions, "the results")  # refuses a left name on a right region
        self.view: GlassBrain | Cortex | Centres | Bars
        if atlas is not None and atlas.kind != "surface":
            self.view = GlassBrain(atlas)
        elif atlas is not None and mesh is not None:
            self.view = Cortex(atlas, mesh)
        elif self.table.reindex(columns=list("xyz")).notna().all(axis=None):
            self.view = Centres(self.table[list("xyz")])
        else:
            self.view = Bars(self.networks)

    @classmethod
    def of(cls, data: View, atlas: Atlas | None = None, mesh: Bundle | None = None) -> Self:
        """The anatomy stored in the folder, unless another `atlas` or `mesh` is given."""
        if atlas is None and data.results.folder and (path := _stored(data, "atlas")).exists():
            atlas = Atlas.from_bundle(read_bundle(path, "atlas"))
        if mesh is None and data.results.folder and (path := _stored(data, "mesh")).exists():
            mesh = read_bundle(path, "mesh")
        own, listed = data.results.atlas(data.name), data.results.regions(data.name)
        self = cls(data.eigenvectors, atlas or own, mesh or data.results.mesh(data.name), listed)
        if atlas is not None and (own or listed is not None):
            self.earlier = cls(data.eigenvectors, own, None, listed)
            for name in self.earlier.table.columns.intersection(["network", *"xyz"]):
                if self.table.reindex(columns=[name])[name].replace("", None).isna().all():
                    self.table[name] = self.earlier.table[name].to_numpy()
        return self

    @property
    def networks(self) -> pd.Series | None:
        known = self.table.get("network", pd.Series(dtype=str)).replace("", None)
        return known.fillna("No network") if known.notna().any() else None

    def named(self, values: pd.Series) -> pd.Series:
        """`values` under the atlas's names. Class patterns come in the order of the maps."""
        names = [str(name) for name in values.index]
        if names != self.regions:
            found = join(names, self.regions, have_from="the maps", want_from="the graph")
            values = values.iloc[found.positions]
        return pd.Series(values.to_numpy(float), self.table.index, name=values.name)

    def draw(self, ax: Axes, values: pd.Series, unit: str = "") -> None:
        """One pattern, on a colour scale that is the same either side of zero."""
        values = self.named(values)
        limit = values.abs().max() or 1
        norm = Normalize(-limit, limit)
        on_atlas = isinstance(self.view, GlassBrain | Cortex)
        self.view.draw(ax, self._filled(values) if on_atlas else values, norm)
        if isinstance(self.view, Bars):
            ax.set_ylabel(unit)
            return
        ax.set_axis_off()
        ax.set_aspect("equal")
        bar = style.colour_bar(ax, ScalarMappable(norm, style.DIVERGING), unit)
        bar.set_ticks([-limit, 0, limit], labels=[f"−{limit:.2g}", "0", f"{limit:.2g}"])

    @property
    def _exported(self) -> list["Anatomy"]:
        """One with an atlas for each file format. The study's own outranks a later one."""
        found = [own for own in (self, self.earlier) if own and own.atlas]
        return list({own.atlas and own.atlas.kind == "surface": own for own in found}.values())

    def paint(self, patterns: Sequence[pd.Series]) -> Iterator[Iterable[Any]]:
        """For each format: a NIfTI image for each pattern, or one CIFTI image of them all."""
        for own in self._exported if patterns else ():
            assert own.atlas is not None
            maps = [own._filled(own.named(values)) for values in patterns]
            parts = [pd.DataFrame(maps)] if own.atlas.kind == "surface" else maps
            yield map(own.atlas.paint, parts)

    def weigh(self, patterns: Sequence[pd.Series], mean: Bundle | None) -> Iterator[Iterable[Any]]:
        """The same for weights, on the voxels that the study's images measured if it had any."""
        for own in self._exported:
            assert own.atlas is not None
            like = None
            if mean and "measured" in mean.arrays and own.atlas.kind != "surface":
                voxels = mean.arrays["measured"].astype(np.uint8)
                like = open_image((nibabel.Nifti1Image(voxels, mean.arrays["measured_affine"]),))
            maps = pd.DataFrame([own._filled(own.named(values)) for values in patterns])
            yield weight_images(own.atlas, maps, like)

    def _filled(self, values: pd.Series) -> pd.Series:
        return values.reindex(self.atlas.names if self.atlas else None, fill_value=0)

    def describe(self, values: pd.Series) -> pd.DataFrame:
        """A row per region: its name, its value, and its network if known."""
        table = self.named(values).rename_axis("region").reset_index(name="value")
        return table if self.networks is None else table.assign(network=self.networks.to_numpy())


class Bars:
    """With no picture of the brain: a bar per region, grouped by network if there are any."""

    aspect = 0.4

    def __init__(self, networks: pd.Series | None) -> None:
        self.networks = networks

    def draw(self, ax: Axes, values: pd.Series, norm: Normalize) -> None:
        ax.set_xlabel("Regions, in the order of the graph")
        if self.networks is not None:
            networks = self.networks.sort_values(kind="stable")
            values = values[networks.index]
            starts = np.flatnonzero(~networks.duplicated())
            ax.set_xticks(starts[1:] - 0.5, [""] * (len(starts) - 1))
            ax.grid(axis="x", color=style.FAINT)
            if len(starts) <= 8:
                middles = (starts + np.append(starts[1:], len(values)) - 1) / 2
                names = style.literals(networks.iloc[starts], 20)
                names = [name.replace(" ", "\n", 1) for name in names]
                ax.set_xticks(middles, names, minor=True, fontsize=7, rotation=25)
            ax.tick_params(axis="x", which="both", length=0)
            ax.set_xlabel("Regions, grouped by network" * (len(starts) > 8))
        edges = np.arange(len(values) + 1) - 0.5
        for part, shade in ((values.clip(lower=0), 0.88), (values.clip(upper=0), 0.12)):
            # `ax.stairs` would search every step for the limits, which are known.
            ax.add_artist(StepPatch(part, edges, color=style.DIVERGING(shade), linewidth=0))
        ax.set(xlim=edges[[0, -1]], ylim=(norm.vmin, norm.vmax))


def given_anatomy(
    atlas: Any, regions: Any, mesh: Paths | None
) -> tuple[Atlas | None, Bundle | None]:
    """The atlas and mesh that a user names for pictures."""
    if regions is not None and not atlas:
        raise InputError("--regions names the labels of an atlas. Give --atlas too.")
    return read_anatomy(atlas or None, regions, mesh or None)[::2]


def attach(datasets: Sequence[View], atlas: Atlas | None, mesh: Bundle | None) -> None:
    """Copy an atlas or a mesh into the folder, for each data set that it fits."""
    refusals = []
    for data in datasets:
        try:
            anatomy = Anatomy.of(data, atlas, mesh)
            if mesh is not None:
                centres_on(mesh, anatomy.atlas)  # refuses a mesh without a surface atlas
        except InputError as error:
            refusals.append(error)
            continue
        if anatomy.by_position:
            logger.warning(BY_POSITION)
        for kind, bundle in (("atlas", atlas.to_bundle() if atlas else None), ("mesh", mesh)):
            if bundle is not None:
                write_bundle(_stored(data, kind), bundle, kind)
    if len(refusals) == len(datasets):
        raise refusals[0]


def _stored(data: View, kind: str) -> Path:
    return Path(data.results.folder or "", "anatomy", data.name, f"{kind}.safetensors")
