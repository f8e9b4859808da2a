"""One connectome from several subjects' matrices, time series or resting images."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.graph.connectome import clean_connectome, correlation
from eigendecode.io.images.folders import same_image
from eigendecode.io.matrices import (
    Labels,
    Matrix,
    check_region_count,
    is_connectivity,
    load_matrix,
    name_regions,
    square_matrix,
)
from eigendecode.io.numbers import is_text
from eigendecode.io.opening import PathLike, Progress, is_image_name
from eigendecode.io.tables.tsv import check_replaceable, write_tsv
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.load import iter_maps
from eigendecode.maps.vocabulary import is_covariate, is_sided
from eigendecode.regions import is_background, is_numbering, listing, match_regions, region_key

logger = logging.getLogger(__name__)
Kind = Literal["matrix", "links", "time-by-region", "region-by-time"]
FEWEST_VOLUMES = 10
SHORTEST_RUN = 30  # volumes. An axis shorter than that, and than the other, holds the regions
_LARGEST_R = 1 - 1e-7  # so that Fisher's z stays finite


class _Subject(NamedTuple):
    weights: np.ndarray  # NaN where a region was not measured
    names: Labels
    kind: str  # "series", "correlations" or "weights"


def write_group_connectome(
    inputs: Sequence[PathLike], out: Path, k: int, **options: Any
) -> BrainGraph:
    """Write `group_connectome(inputs, **options)` as TSV, and return its graph."""
    if out.is_dir() or any(out.resolve() == Path(path).resolve() for path in inputs):
        raise InputError(f"{out} is a folder or one of the inputs. Choose another --out.")
    if out.suffix.lower() not in (".tsv", ".txt"):
        raise InputError(f"The connectome is written as TSV. Use --out {out.with_suffix('.tsv')}.")
    check_replaceable(out, lambda header, first: header[:2] == ["region", first[0]])
    connectome = group_connectome(inputs, **options)
    graph = BrainGraph.from_connectome(connectome, min(k, len(connectome) - 1))
    write_tsv(connectome.reset_index(names="region", allow_duplicates=True), out)
    return graph


def group_connectome(
    inputs: Sequence[PathLike],
    *,
    regions: Labels = None,
    atlas: Atlas | None = None,
    symmetrize: bool = False,
    kind: Kind | None = None,
    on_progress: Progress = None,
) -> pd.DataFrame:
    """The mean over `inputs`, joined by name. Correlations are averaged as Fisher's z.

    Unless `kind` says otherwise, a square file is a matrix, and any other but an edge list is a
    time series, whose regions are correlated.
    """
    if not inputs:
        raise InputError("Give at least one matrix, time series or resting image.")
    regions = regions or (atlas.names if atlas else None)
    kinds: set[str] = set()
    paths = [Path(path) for path in inputs]
    runs = [[paths[position] for position in group] for group in same_image(paths)]
    for number, run in enumerate(runs):
        subject = _read_subject(run, regions, atlas, symmetrize, kind)
        if number == 0:
            first, (total, fisher, count) = subject, np.zeros((3, *subject.weights.shape))
        weights = _in_order_of(first, subject, str(inputs[0]), str(run[0]))
        kinds.add(subject.kind)
        if {"series", "weights"} <= kinds:
            raise InputError(
                f"With {run[0]}, the inputs mix time series and weights that are not correlations. "
                "Give inputs of one kind."
            )
        count += ~np.isnan(weights)
        total += np.nan_to_num(weights)
        fisher += np.arctanh(np.clip(np.nan_to_num(weights), -_LARGEST_R, _LARGEST_R))
        if on_progress:
            on_progress(number + 1, len(runs))
    as_fisher = "weights" not in kinds and len(runs) > 1
    mean = np.tanh(fisher / count.clip(1)) if as_fisher else total / count.clip(1)
    if len(absent := np.flatnonzero((count > 0).sum(axis=1) <= 1)):
        labels = np.array(first.names or range(len(count)))
        logger.warning("No input measures regions %s. They have no links.", listing(labels[absent]))
    if len(runs) > 1:
        how = "correlations, as Fisher's z" if as_fisher else "weights as they are"
        logger.info("Averaged %d inputs: %s.", len(runs), how)
    return pd.DataFrame(mean, index=first.names, columns=first.names)


def _read_subject(
    run: list[Path], regions: Labels, atlas: Atlas | None, symmetrize: bool, kind: Kind | None
) -> _Subject:
    """`run` is one file, or two for hemispheres or for a header with its values."""
    path, source = run[0], str(run[0])
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it, such as {path}/*.npy.")
    if is_image_name(path) and not is_connectivity(path):
        if atlas is None and not path.name.lower().endswith(".ptseries.nii"):
            raise InputError("Resting images need an atlas to give their regions. Add --atlas.")
        values = next(iter_maps(run, atlas=atlas)).values
        return _from_series(values.to_numpy(np.float64), tuple(values.columns), source)
    kind = kind or ("region-by-time" if path.suffix == ".netts" else None)
    matrix = load_matrix(path, source, square=kind == "matrix", kind=kind)
    if "time" in kind if kind else len(set(matrix.values.shape)) > 1:
        return _from_series(*_time_by_region(matrix, regions, source, kind), source)
    values, names = square_matrix(matrix, regions, source)
    # XCP-D writes n/a across a parcel that the scan did not cover.
    gaps = np.isnan(values) | np.eye(len(values), dtype=bool)
    absent = gaps.all(axis=0) & gaps.all(axis=1)
    unknown = absent | absent[:, None]
    weights = clean_connectome(np.where(unknown, 0, values), names, source, symmetrize)
    weights[unknown] = np.nan
    is_r = _are_correlations(values[np.ix_(~absent, ~absent)])
    return _Subject(weights, names, "correlations" if is_r else "weights")


def _are_correlations(matrix: np.ndarray) -> bool:
    """Scaled fibre counts lie within ±1 too, but are sparse, positive and 0 on the diagonal."""
    links = np.nan_to_num(matrix[~np.eye(len(matrix), dtype=bool)])
    if np.abs(links).max() > 1 or np.isin(links, (0, 1)).all():
        return False
    if not np.isfinite(matrix.diagonal()).any():  # as Fisher's z of 1 is
        return False
    return bool(np.allclose(matrix.diagonal(), 1, atol=1e-3) or links.min() < 0 or links.all())


def _time_by_region(
    matrix: Matrix, regions: Labels, source: str, kind: Kind | None
) -> tuple[np.ndarray, Labels]:
    values, rows, columns = matrix.values, matrix.rows, matrix.columns
    counts = values[:, 0]
    whole = values == np.rint(values)
    is_index = whole[:, 0].all() and (counts[1:] > counts[:-1]).all() and not whole.all()
    if is_index and not (columns and not is_numbering(columns)):  # labels, or the volumes' numbers
        values, columns = values[:, 1:], None
    axes = {"time-by-region": (values, columns), "region-by-time": (values.T, rows)}
    values, names = axes[kind or _orientation(axes, regions, source)]
    if names and not is_numbering(names):
        keys = set(map(region_key, regions or ()))
        kept = [
            position
            for position, name in enumerate(names)
            if region_key(name) in keys or not (keys or (is_covariate(name) and not is_sided(name)))
        ]
        kept = kept or list(range(len(names)))  # so that the mismatch is reported
        if len(kept) < len(names):
            logger.info("Not regions, in %s: %s.", source, listing(np.delete(names, kept)))
        values, names = values[:, kept], tuple(names[position] for position in kept)
    elif regions is None:
        logger.info(
            "Read %s as %d time points of %d unnamed regions. Name them with --regions FILE.",
            source,
            *values.shape,
        )
    real, names = name_regions(names, regions, np.count_nonzero(values, 0) > 0, source)
    return values[:, real], names


def _orientation(axes: dict[str, tuple[np.ndarray, Labels]], regions: Labels, source: str) -> str:
    """By the first kind of evidence that fits one of the two alone."""
    counts = {len(regions), sum(not is_background(name) for name in regions)} if regions else ()

    def between_regions(series: np.ndarray) -> float:
        """The share of the variance that lies in the regions' means."""
        series = np.nan_to_num(series[:, np.isfinite(series).any(axis=0)])
        return series.mean(axis=0).var() / (series.var() or np.nan)

    evidence: list[Callable[[np.ndarray, Labels], object]] = [
        lambda _, names: names and any(map(is_text, names)) and not is_numbering(names),
        lambda _, names: names and not is_numbering(names),
        lambda series, _: series.shape[1] in counts,
        lambda series, _: series.shape[1] < SHORTEST_RUN <= len(series),
        lambda series, _: between_regions(series) > 0.9,  # raw signal
        lambda series, _: between_regions(series) < 1e-4 / len(series),  # centred in time
    ]
    for fits in evidence:
        if len(found := [kind for kind, axis in axes.items() if fits(*axis)]) == 1:
            return found[0]
    n_rows, n_columns = axes["time-by-region"][0].shape
    raise InputError(
        f"{source} is not square, and nothing shows whether its {n_rows} rows or its {n_columns} "
        "columns are the time points. Name the regions with --regions FILE, or give "
        "--kind time-by-region if each row is a volume, or else --kind region-by-time."
    )


def _from_series(series: np.ndarray, names: Labels, source: str) -> _Subject:
    check_region_count(series.shape[1], source)
    measured = np.isfinite(series)
    if (volumes := measured.any(axis=1).sum()) < FEWEST_VOLUMES:
        raise InputError(
            f"{source} is not square, and its {volumes} time points are too few to correlate. "
            f"Give a square matrix, or a time series of at least {FEWEST_VOLUMES} volumes."
        )
    weights = correlation(series)
    flat = ~weights.any(axis=0)
    if flat.any():
        labels = np.array(names or range(len(weights)))
        logger.warning("No signal in %s for regions %s.", source, listing(labels[flat]))
    weights[flat] = weights[:, flat] = np.nan
    return _Subject(weights, names, "series")


def _in_order_of(first: _Subject, subject: _Subject, first_from: str, source: str) -> np.ndarray:
    if first.names and subject.names:
        order = match_regions(subject.names, first.names, have_from=source, want_from=first_from)
        return subject.weights[np.ix_(order, order)]
    if first.names or subject.names or len(first.weights) != len(subject.weights):
        raise InputError(
            f"{source} has {len(subject.weights)} regions and {first_from} has "
            f"{len(first.weights)}, and not both name them. Use one atlas, and give --regions FILE."
        )
    return subject.weights
