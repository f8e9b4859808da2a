"""The scikit-learn estimator and its file."""

from eigendecode.decoder.estimator import SpectralDecoder
from eigendecode.decoder.fitting import fit_together
from eigendecode.decoder.sample import Sample

__all__ = ["Sample", "SpectralDecoder", "fit_together"]
