"""Weights of regions as weights of voxels, so that a dot product with an image gives the same."""

from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import sparse

from eigendecode.errors import InputError
from eigendecode.io.images.cifti import dense_scalars
from eigendecode.io.images.space import Image, is_measured
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.atlas.placement import place


def weight_images(atlas: Atlas, weights: pd.DataFrame, like: Image | None = None) -> list[Any]:
    """A NIfTI image for each row of `weights`, or one CIFTI image of them all.

    They lie on the grid and the measured points of `like`, or else on the atlas's. Region values
    are a = (MᵀM)⁺ Mᵀx for the matrix M of the regions, so w · a = M (MᵀM)⁺ w · x.
    """
    regions, space = atlas.regions, like.space if like else atlas.space
    entries, points = np.arange(len(regions.points)), regions.points
    if like and like.parcels is not None:
        raise InputError(f"{like.name} is parcellated already, so use `coef_` as it is.")
    if like:
        (entries, places), values = place(regions, like), np.append(next(like.maps()), 0)
        measured = is_measured(values[places])
        entries, points = entries[measured], places[measured]
        points = points if like.points is None else like.points[points]
    if atlas.inside is not None:
        entries, points = entries[atlas.inside[entries]], points[atlas.inside[entries]]
    loads = np.ones(len(entries)) if regions.weights is None else regions.weights[entries]
    cells, shape = (points, regions.owners[entries]), (space.size, len(atlas.names))
    matrix = sparse.csr_array((loads, cells), shape, dtype=float)
    order = atlas.positions_in(list(map(str, weights.columns)), "the weights")
    own = weights.to_numpy(float)[:, order]
    if regions.weights is None:
        spread = own / matrix.sum(axis=0).clip(1)
    else:
        spread = own @ np.linalg.pinv((matrix.T @ matrix).toarray(), 1e-11, hermitian=True)
    maps = [(matrix @ row).astype(np.float32) for row in spread]
    if space.surfaces:
        kept = like.points if like and like.points is not None else np.unique(regions.points)
        return [dense_scalars(space, kept, np.array(maps)[:, kept], list(map(str, weights.index)))]
    return [nib.Nifti1Image(one.reshape(space.shape, order="F"), space.affine) for one in maps]
