"""What `predict` says of a labelled study."""

import logging

import numpy as np
import pandas as pd

from eigendecode.decoder.estimator import Estimator, SpectralDecoder
from eigendecode.design.checks.targets import read_target
from eigendecode.design.design import Design
from eigendecode.design.metrics import accuracies
from eigendecode.evidence.scoring.new_study import PERMUTATIONS, score_classes, score_number
from eigendecode.regions import listing
from eigendecode.report import words
from eigendecode.report.answer.opening import paired

logger = logging.getLogger(__name__)


def log_score(table: pd.DataFrame, column: str, model: Estimator) -> None:
    """`table` has each map's `truth`, `subject`, `predicted`, `score`, and if it was `seen`."""
    if model.is_numeric:
        table = table.assign(truth=read_target(table["truth"].rename(column)))
    named = table["subject"].notna() & (table["subject"] != "")
    seen = table["seen"] | (named & table["subject"].isin(table["subject"][table["seen"]]))
    if seen.any():
        logger.warning(
            "The model was trained on %s of these maps. They and their subjects' other maps are "
            "left out of the score%s",
            f"{table['seen'].sum():,}",
            ", so there is none. Quote the report's held-out score." if seen.all() else ".",
        )
    used = ~seen & table["truth"].notna() & (table["truth"] != "")
    if not used.any():
        logger.log(logging.DEBUG if seen.all() else logging.WARNING, "No map has a label to score.")
        return
    table, subjects = table[used], table["subject"][used] if named[used].all() else None
    if isinstance(model, SpectralDecoder):
        row, lines = _classes(table, subjects, model.classes_.astype(str))
    else:
        design = Design.of(table["truth"].rename(column), subjects, numeric=True)
        row = pd.Series(score_number(design, table["predicted"].to_numpy()))
        lines = [
            f"R² {words.estimate(row, 'test_r2', words.decimal)}, mean absolute error "
            f"{words.estimate(row, 'test_mae', words.amount)}, on {len(table):,} maps with a value."
        ]
    if "p_value" in row:
        tested = f"{PERMUTATIONS} permutations give {words.p_value(row['p_value'])}."
        lines += [*paired(row), f"Intervals are 95%, over subjects. {tested}"]
    elif subjects is None:
        lines.append("An interval and a p need every map's person: give --subject.")
    logger.info("%s", " ".join(lines))


def _classes(
    table: pd.DataFrame, subjects: pd.Series | None, classes: np.ndarray
) -> tuple[pd.Series, list[str]]:
    truth, predicted = table["truth"].to_numpy(str), table["predicted"].to_numpy(str)
    if not (known := np.isin(truth, classes)).all():
        logger.warning(
            "The model never saw %s. It knows %s. Those maps count as errors in accuracy, and "
            "are left out of balanced accuracy.",
            listing(np.unique(truth[~known])),
            listing(classes),
        )
    accuracy, balanced = accuracies(truth, predicted, classes)
    row, shown = pd.Series(dtype=float), words.percent(balanced)
    if len(set(truth[known])) > 1:
        design = Design.of(truth[known], None if subjects is None else subjects[known])
        side = 1 if design.classes[-1] == classes[-1] else -1  # numbers sort otherwise as text
        scores = side * table["score"].to_numpy()[known] if len(classes) == 2 else None
        row = pd.Series(score_classes(design, predicted[known], scores))
        shown = words.estimate(row, "test_balanced_accuracy")
    said = f"Accuracy {words.percent(accuracy)}, balanced accuracy {shown}"
    return row, [f"{said}, on {len(table):,} labelled maps."]
