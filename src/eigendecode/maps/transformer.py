"""`parcellate` as a step of a scikit-learn pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from eigendecode.io.images.folders import sources_of
from eigendecode.maps.atlas import load_atlas
from eigendecode.maps.parcellation import Parcellation, measure


class Parcellator(TransformerMixin, BaseEstimator):
    """Images to region values. The parameters are those of `parcellate`.

    Fitting reads the atlas and learns nothing from the images. The output is a DataFrame, so that
    the next step can join it to a graph by region name.

    Attributes
    ----------
    atlas_ : Atlas
    """

    def __init__(
        self, atlas: Any, regions: Any = None, mask: Any = None, analyze: str | None = None
    ) -> None:
        self.atlas = atlas
        self.regions = regions
        self.mask = mask
        self.analyze = analyze

    def fit(self, X: Any = None, y: Any = None) -> Self:
        self.atlas_ = load_atlas(self.atlas, self.regions).masked(self.mask)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """A row per map and a column per region."""
        return self._measure(X).values

    def coverage(self, X: Any) -> pd.DataFrame:
        """The measured share of each region in each map, from 0 to 1."""
        return self._measure(X).coverage

    def inverse_transform(self, X: Any) -> Any:
        """A NIfTI or CIFTI image of region values, with a map per row."""
        check_is_fitted(self)
        named = isinstance(X, pd.DataFrame | pd.Series)
        return self.atlas_.paint(X if named else pd.DataFrame(np.atleast_2d(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.atlas_.names, dtype=object)

    def _measure(self, images: Any) -> Parcellation:
        check_is_fitted(self)
        return measure(sources_of(images, self.atlas_.source, self.analyze), self.atlas_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
