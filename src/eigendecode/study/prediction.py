"""Label new maps with a saved model, a chunk at a time."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.archive.contents import MODEL_FILE
from eigendecode.datasets.named import read_atlas, resolve
from eigendecode.decoder.estimator import Estimator, SpectralRegressor, estimator_from
from eigendecode.design.checks.screening import without_fillers
from eigendecode.design.confounds import ConfoundModel
from eigendecode.errors import InputError
from eigendecode.io.bundle import read_bundle
from eigendecode.io.names import read_region_names
from eigendecode.maps.load import iter_maps, load_maps
from eigendecode.maps.rows import subject_column
from eigendecode.maps.table import MapTable
from eigendecode.regions import is_numbering, listing
from eigendecode.solvers.votes import log_odds
from eigendecode.study.scoring import log_score

logger = logging.getLogger(__name__)


def predict_maps(
    model: str | os.PathLike[str],
    maps: Sequence[str],
    label: str | None = None,
    atlas: Sequence[str] | None = None,
    regions: str | None = None,
    rescale: bool = False,
    target: str | None = None,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Yield the maps' own columns with `predicted` and each class's score, then log the score.

    `rescale` reads all the maps at once, for their mean and spread, as does a model that
    standardises by subject. The `options` are those of `iter_maps`.
    """
    path = Path(model, MODEL_FILE) if Path(model).is_dir() else model
    attached = (decoder := estimator_from(read_bundle(path, "model"))).attachments_
    if label if decoder.is_numeric else target:
        what, option = ("a number", "--target") if label else ("classes", "--label")
        raise InputError(f"This model predicts {what}. Score it with {option}.")
    label = label or target
    confounds = (
        ConfoundModel.from_bundle(attached["confounds"]) if "confounds" in attached else None
    )
    if confounds:
        logger.info("The model removes %s, so it needs those columns.", listing(confounds.levels))
    listed = read_region_names(regions) if regions and not atlas else None
    if atlas:
        options["atlas"] = read_atlas(atlas, regions)
    elif "atlas" in attached:
        from eigendecode.maps.atlas import Atlas

        options["atlas"] = Atlas.from_bundle(attached["atlas"])
    paths = [resolve(path, "maps") for path in maps]
    options["regions"] = listed or decoder.regions_
    options["n_regions"] = decoder.n_features_in_
    options["columns"] = [
        *filter(None, [label, options.get("subject")]),
        *(confounds.levels if confounds else ()),
    ]
    whole = rescale or decoder.standardize
    chunks = [load_maps(paths, **options)] if whole else iter_maps(paths, **options)
    scored, filled, unadjusted = [], 0, pd.Series(dtype=int)
    for position, chunk in enumerate(chunks):
        values = _named(decoder, chunk, listed, check=position == 0)
        people = chunk.info.get(options.get("subject") or subject_column(list(chunk.info)))
        seen = decoder.recognises(values) if label else None
        for note in chunk.notes:
            logger.info("%s", note)
        if decoder.zeros == "missing":
            values = values.where(~np.isnan(without_fillers(values.to_numpy())))
        filled += int(values.isna().to_numpy().sum())
        if confounds:
            known = confounds.read(chunk.info)
            unadjusted = unadjusted.add(confounds.count_unknown(known), fill_value=0)
            if rescale:  # the stored slopes are in the old units, so the new study gets its own
                confounds = ConfoundModel.fit(values.to_numpy(), list(values.columns), known)
            values = confounds.remove(values, list(values.columns), known)
        if rescale:
            values = decoder.rescaled(values)
        if isinstance(decoder, SpectralRegressor):
            found = {"predicted": decoder.predict(values, people)}
        else:
            log_proba = decoder.predict_log_proba(values, people)
            classes, scores = decoder.classes_.astype(str), log_odds(log_proba).round(6)
            found = {"predicted": classes[log_proba.argmax(axis=1)]}
            found["probability"] = np.exp(log_proba.max(axis=1)).round(6)
            found |= {f"score_{name}": own for name, own in zip(classes, scores.T, strict=True)}
        if label:
            known = {"truth": chunk.info[label], "subject": people, "predicted": found["predicted"]}
            scored.append(pd.DataFrame(known | {"score": [*found.values()][-1], "seen": seen}))
        yield chunk.info.rename(columns={name: f"input_{name}" for name in found}).assign(**found)
    if filled:
        logger.warning("%s missing values were filled in from the training maps.", f"{filled:,}")
    for name, count in unadjusted[unadjusted > 0].items():
        logger.warning(
            "Confound %s is missing or new to the model for %d maps. Its effect stays in those.",
            name,
            count,
        )
    if label:
        log_score(pd.concat(scored), label, decoder)


def _named(
    decoder: Estimator, chunk: MapTable, listed: Sequence[str] | None, check: bool
) -> pd.DataFrame:
    """Maps that cannot be joined by name get the names that the model was trained on."""
    values = chunk.values
    if listed and is_numbering(list(values)):
        values = values.set_axis(list(listed), axis=1)
    if decoder.graph_.join(values).by_name:
        return values
    if (names := getattr(decoder, "feature_names_in_", decoder.regions_)) is not None:
        values = values.set_axis(list(names), axis=1)
    if check:
        decoder.graph_.check_order(decoder.graph_.align(values))
        if chunk.atlas:
            chunk.atlas.positions_in(list(map(str, values)), "the model")
        logger.warning("The maps or the model name no regions, so the two are joined by position.")
    return values
