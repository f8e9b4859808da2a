"""Cross-decoding: the kind of map that trains, and the kind that is tested."""

import numpy as np
import pandas as pd

from eigendecode.design.design import Design
from eigendecode.errors import InputError
from eigendecode.maps.rows import Where
from eigendecode.regions import listing


def kinds_of(info: pd.DataFrame, train: Where, test: Where) -> tuple[np.ndarray, np.ndarray]:
    """A mask for each. One that is not given is all the other maps."""
    trains, tests = _matching(info, train), _matching(info, test)
    trains, tests = trains if train else ~tests, tests if test else ~trains
    if both := int((trains & tests).sum()):
        raise InputError(
            f"{both:,} maps match both --train and --test. Name two kinds of map; to decode within "
            "one kind, use --where."
        )
    if not (trains.any() and tests.any()):
        raise InputError(f"No map is left to {'test' if trains.any() else 'train'} on.")
    return trains, tests


def paired_labels(labels: pd.Series, train: Where, test: Where) -> pd.Series:
    """Where both kinds list their own classes, those pair up in the order given."""
    ours, theirs = (own.get(str(labels.name), ()) for own in (train, test))
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ()
    return labels.replace({name: " / ".join(pair) for pair in pairs for name in pair})


def check_shared(design: Design) -> None:
    """Refuse kinds that have no labels in common to carry over."""
    assert design.is_test is not None
    trained, tested = (np.unique(design.labels[own]) for own in (~design.is_test, design.is_test))
    if min(len(trained), len(tested)) < 2:
        raise InputError("The training maps and the test maps each need two or more labels.")
    if not design.is_numeric and len(unseen := np.setdiff1d(tested, trained)):
        raise InputError(
            f"The test maps have {listing(design.classes[unseen])}, but the training maps "
            f"{listing(design.classes[trained])}. Give labels that both kinds share, or pair the "
            "classes in order, as in --train cue=heat cue=warmth --test cue=rejection cue=friend."
        )


def _matching(info: pd.DataFrame, wanted: Where) -> np.ndarray:
    mask = np.ones(len(info), dtype=bool)
    for column, values in wanted.items():
        cells = info[column].astype(str)
        if absent := sorted(set(values) - set(cells)):
            raise InputError(
                f"No map has {column}={absent[0]}. Choose from: {listing(sorted(set(cells)), 12)}."
            )
        mask &= cells.isin(values).to_numpy()
    return mask
