"""The atlas drawn over the mean map, to show at a glance whether the two line up."""

import nibabel
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgb

from eigendecode.io.bundle import Bundle
from eigendecode.maps.atlas import Atlas
from eigendecode.report import style


def draw_overlay(ax: Axes, atlas: Atlas, mean: Bundle) -> pd.DataFrame:
    """Three slices through the atlas. Returns where they were cut."""
    # Overlapping regions have no borders, so a probabilistic atlas shows its outer edge.
    numbers = np.arange(len(atlas.names)) + 1.0 if atlas.kind == "volume" else 1.0
    labels = nibabel.as_closest_canonical(atlas.paint(pd.Series(numbers, list(atlas.names))))
    regions = np.asarray(labels.dataobj)
    regions = regions if atlas.kind == "volume" else regions > regions.max() / 20
    image = nibabel.Nifti1Image(mean.arrays["data"].astype(np.float32), mean.arrays["affine"])
    values = np.nan_to_num(np.asarray(nibabel.as_closest_canonical(image).dataobj))
    measured = values[values != 0]
    norm = Normalize(*np.percentile(measured, [1, 99]) if measured.size else (0, 1))

    cut = np.quantile(np.nonzero(regions), [0.25, 0.5], axis=1).round().astype(int)
    cut = np.array([cut[0, 0], cut[1, 1], cut[1, 2]])  # off the midline, where little cortex lies
    sizes = np.array(labels.header.get_zooms())
    cuts = pd.DataFrame({"axis": list("xyz"), "mm": (labels.affine @ [*cut, 1])[:3]})
    left, tallest = 0.0, 0.0
    for axis, (name, position) in enumerate(cuts.itertuples(index=False)):
        zoom = int(np.ceil(2 * sizes.max()))  # so that a border is thinner than a voxel
        own, shades = (
            volume.take(cut[axis], axis).T.repeat(zoom, 0).repeat(zoom, 1)
            for volume in (regions, values)
        )
        colours = colormaps["gray"](norm(shades))[..., :3] * (shades != 0)[..., None]
        colours[(own != np.roll(own, 1, 0)) | (own != np.roll(own, 1, 1))] = to_rgb(style.ORANGE)
        width, height = np.delete(sizes * regions.shape, axis)
        extent = (left, left + width, -height / 2, height / 2)
        ax.imshow(colours, origin="lower", extent=extent, interpolation="antialiased")
        title = f"{name} = {position:.0f} mm".replace("-", "−")
        ax.annotate(title, (left + 3, -height / 2 + 3), color="white", fontsize=8, va="bottom")
        if axis:
            ax.annotate("L", (left + 3, height / 2 - 3), color="white", fontsize=8, va="top")
        left, tallest = left + width, max(tallest, height)
    ax.set(xlim=(0, left), ylim=(-tallest / 2, tallest / 2))
    ax.set(facecolor="black", xticks=[], yticks=[])
    return cuts
