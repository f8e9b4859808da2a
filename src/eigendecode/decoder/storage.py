"""A fitted decoder as plain arrays and values. Nothing here depends on today's recipes."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from eigendecode import __version__
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.training.classifier import Classifier, build_model
from eigendecode.training.discriminant import Discriminant
from eigendecode.training.recipes import Setting

if TYPE_CHECKING:
    from eigendecode.decoder.estimator import SpectralDecoder

_ARRAYS = ("basis_", "region_mean_", "region_scale_", "_input_positions")
_NUMBERS = ("n_features_in_", "val_accuracy_", "val_balanced_accuracy_", "seconds_")


def to_bundle(decoder: "SpectralDecoder") -> Bundle:
    parameters = {name: _plain(value) for name, value in decoder.get_params(deep=False).items()}
    names = getattr(decoder, "feature_names_in_", None)
    meta: dict[str, Any] = {name.strip("_"): getattr(decoder, name) for name in _NUMBERS} | {
        "written_by": __version__,
        "parameters": parameters | {"graph": decoder.graph is not None},
        "setting": asdict(decoder.setting_),
        "classes": [_plain(label) for label in decoder.classes_],
        "class_type": decoder.classes_.dtype.str,
        "regions": decoder.regions_ and list(decoder.regions_),
        "feature_names_in": None if names is None else names.tolist(),
        "history": decoder.history_.to_dict("list"),
    }
    if None in meta["classes"]:
        raise InputError("Only labels that are text or numbers can be saved. Convert y and refit.")
    parts = {
        "graph": decoder.graph_.to_bundle(),
        "classifier": _classifier_bundle(decoder.classifier_),
        "attachments": Bundle(parts=dict(decoder.attachments_)),
    }
    return Bundle({name.strip("_"): getattr(decoder, name) for name in _ARRAYS}, meta, parts)


def restore(decoder: "SpectralDecoder", bundle: Bundle) -> None:
    meta = bundle.meta
    decoder.__dict__.update({name: bundle.arrays[name.strip("_")] for name in _ARRAYS})
    decoder.__dict__.update({name: meta[name.strip("_")] for name in _NUMBERS})
    decoder.graph_ = BrainGraph.from_bundle(bundle.parts["graph"])
    graph = decoder.graph_ if meta["parameters"]["graph"] else None
    decoder.set_params(**meta["parameters"] | {"graph": graph})
    decoder.setting_ = Setting(**meta["setting"])
    decoder.classes_ = np.array(meta["classes"], dtype=meta["class_type"])
    decoder.regions_ = meta["regions"] and tuple(meta["regions"])
    if meta["feature_names_in"] is not None:
        decoder.feature_names_in_ = np.array(meta["feature_names_in"], dtype=object)
    decoder.history_ = pd.DataFrame(meta["history"])
    decoder.attachments_, decoder._device = dict(bundle.parts["attachments"].parts), "cpu"
    decoder.classifier_ = _classifier_of(bundle.parts["classifier"], decoder)


def _classifier_bundle(classifier: Classifier) -> Bundle:
    bundle = Bundle({"frequencies": classifier.frequencies, "votes": classifier.votes})
    bundle.meta["equal_priors"] = classifier.equal_priors
    if classifier.discriminant:
        bundle.parts["discriminant"] = Bundle(asdict(classifier.discriminant))
    if network := classifier.network:
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        size = {"depth": network.depth, "width": network.thetas[0].shape[-1]}
        bundle.parts["network"] = Bundle(weights, size)
    return bundle


def _classifier_of(bundle: Bundle, decoder: "SpectralDecoder") -> Classifier:
    classifier = Classifier(bundle.arrays["frequencies"], votes=bundle.arrays["votes"])
    classifier.equal_priors = bundle.meta["equal_priors"]
    if part := bundle.parts.get("discriminant"):
        classifier.discriminant = Discriminant(**part.arrays)
    if part := bundle.parts.get("network"):
        name, n_classes = decoder.setting_.model, len(decoder.classes_)
        network = build_model(name, part.arrays["basis"], n_classes, **part.meta)
        weights = {key: torch.tensor(array) for key, array in part.arrays.items()}
        network.load_state_dict(weights, assign=True)
        classifier.network = network
    return classifier


def _plain(value: Any) -> Any:
    """A JSON value, or None for what is not one, such as a RandomState."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None
