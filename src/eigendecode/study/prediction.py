"""Label new maps with a saved model, a chunk at a time."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.datasets.named import resolve
from eigendecode.decoder import SpectralDecoder
from eigendecode.io.names import read_region_names
from eigendecode.maps.load import iter_maps
from eigendecode.maps.table import MapTable
from eigendecode.regions import is_numbering, listing
from eigendecode.study.evidence.confounds import ConfoundModel
from eigendecode.study.evidence.scores import accuracies
from eigendecode.study.results import MODEL_FILE

logger = logging.getLogger(__name__)


def predict_maps(
    model: str | os.PathLike[str],
    maps: Sequence[str],
    label: str | None = None,
    atlas: Sequence[str] | None = None,
    regions: str | None = None,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Yield the maps' own columns with `predicted` and its `probability`, then log the score.

    The `options` are those of `iter_maps`.
    """
    decoder = SpectralDecoder.load(Path(model, MODEL_FILE) if Path(model).is_dir() else model)
    attached, classes = decoder.attachments_, decoder.classes_.astype(str)
    confounds = (
        ConfoundModel.from_bundle(attached["confounds"]) if "confounds" in attached else None
    )
    if confounds:
        logger.info("The model removes %s, so it needs those columns.", listing(confounds.levels))
    listed = read_region_names(regions) if regions and not atlas else None
    if atlas or "atlas" in attached:
        from eigendecode.maps.atlas import Atlas, load_atlas

        paths = [resolve(path, "atlas") for path in atlas or ()]
        options["atlas"] = (
            load_atlas(paths if len(paths) > 1 else paths[0], regions)
            if paths
            else Atlas.from_bundle(attached["atlas"])
        )
    chunks = iter_maps(
        [resolve(path, "maps") for path in maps],
        regions=listed or decoder.regions_,
        columns=[*filter(None, [label]), *(confounds.levels if confounds else ())],
        **options,
    )
    truth, guesses, filled, unadjusted = [], [], 0, Counter[str]()
    for position, chunk in enumerate(chunks):
        if listed and is_numbering(list(chunk.values)):
            chunk.values = chunk.values.set_axis(list(listed), axis=1)
        values = chunk.values
        if not decoder.graph_.joins_by_name(values):
            values = _in_training_order(decoder, chunk, check=position == 0)
        for note in chunk.notes:
            logger.info("%s", note)
        filled += int(values.isna().to_numpy().sum())
        if confounds:
            values = confounds.remove(values, chunk.info)
            unadjusted.update({n: confounds.count_unknown(chunk.info, n) for n in confounds.levels})
        probabilities = decoder.predict_proba(values)
        found = {
            "predicted": classes[probabilities.argmax(axis=1)],
            "probability": probabilities.max(axis=1).astype(float).round(6),
        }
        if label:
            truth.append(pd.Categorical(chunk.info[label]))
            guesses.append(pd.Categorical(found["predicted"]))
        yield chunk.info.rename(columns={name: f"input_{name}" for name in found}).assign(**found)
    if filled:
        logger.warning("%s missing values were filled in from the training maps.", f"{filled:,}")
    for name, count in (+unadjusted).items():
        logger.warning(
            "Confound %s is missing or new to the model for %d maps. Its effect stays in those.",
            name,
            count,
        )
    if label:
        _log_score(np.concatenate(truth), np.concatenate(guesses), classes)


def _in_training_order(decoder: SpectralDecoder, chunk: MapTable, check: bool) -> pd.DataFrame:
    """Maps that cannot be joined by name, under the names that the model was trained on."""
    values, names = chunk.values, getattr(decoder, "feature_names_in_", decoder.regions_)
    if names is not None and len(names) == values.shape[1]:
        values = values.set_axis(list(names), axis=1)
    if check:
        decoder.graph_.check_order(decoder.graph_.align(values))
        if chunk.atlas:
            chunk.atlas.positions_in(list(map(str, values)), "the model")
        logger.warning("The maps or the model name no regions, so the two are joined by position.")
    return values


def _log_score(truth: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> None:
    labelled = truth != ""
    if unknown := sorted(set(truth[labelled]) - set(classes)):
        logger.warning(
            "The model never saw %s. It knows %s. Those maps count as errors in accuracy, and "
            "are left out of balanced accuracy.",
            listing(unknown),
            listing(classes),
        )
    if not labelled.any():
        logger.warning("No map has a label, so there is no score.")
        return
    accuracy, balanced = accuracies(truth[labelled], predicted[labelled], classes)
    logger.info(
        "Accuracy %s, balanced accuracy %s, on %s labelled maps.",
        f"{round(accuracy, 9):.1%}",
        f"{round(balanced, 9):.1%}",
        f"{labelled.sum():,}",
    )
