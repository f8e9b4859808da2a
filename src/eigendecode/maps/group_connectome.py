"""One connectome from several subjects' matrices, time series or resting images."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.graph.connectome import clean_connectome, correlation
from eigendecode.io.images.bids import same_image
from eigendecode.io.matrices import (
    Labels,
    Matrix,
    check_region_count,
    load_matrix,
    name_regions,
    square_matrix,
)
from eigendecode.io.opening import PathLike, Progress, is_image_name
from eigendecode.io.tables.tsv import check_replaceable, write_tsv
from eigendecode.maps.atlas import Atlas
from eigendecode.maps.load import iter_maps
from eigendecode.maps.vocabulary import is_covariate, is_sided
from eigendecode.regions import is_numbering, listing, match_regions, region_key

logger = logging.getLogger(__name__)
FEWEST_VOLUMES = 10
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
    on_progress: Progress = None,
) -> pd.DataFrame:
    """The mean over `inputs`, joined by name. Correlations are averaged as Fisher's z.

    A square file is a matrix. Any other is a time series, whose regions are correlated.
    """
    if not inputs:
        raise InputError("Give at least one matrix, time series or resting image.")
    regions = regions or (atlas.names if atlas else None)
    kinds: set[str] = set()
    paths = [Path(path) for path in inputs]
    runs = [[paths[position] for position in group] for group in same_image(paths)]
    for number, run in enumerate(runs):
        subject = _read_subject(run, regions, atlas, symmetrize)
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
    if len(runs) > 1:
        how = "correlations, as Fisher's z" if as_fisher else "weights as they are"
        logger.info("Averaged %d inputs: %s.", len(runs), how)
    return pd.DataFrame(mean, index=first.names, columns=first.names)


def _read_subject(
    run: list[Path], regions: Labels, atlas: Atlas | None, symmetrize: bool
) -> _Subject:
    """`run` is one file, or two for GIFTI hemispheres or a .hdr with its .img."""
    path, source = run[0], str(run[0])
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it, such as {path}/*.npy.")
    if is_image_name(path):
        values = next(iter_maps(run, atlas=atlas)).values
        return _from_series(values.to_numpy(np.float64), tuple(values.columns), source)
    matrix = load_matrix(path, source, square=False)
    if matrix.values.shape[0] != matrix.values.shape[1]:
        return _from_series(*_time_by_region(matrix, regions, source), source)
    values, names = square_matrix(matrix, regions, source)
    weights = clean_connectome(values, names, source, symmetrize)
    return _Subject(weights, names, "correlations" if _are_correlations(values) else "weights")


def _are_correlations(matrix: np.ndarray) -> bool:
    """Scaled fibre counts lie within ±1 too, but are sparse, positive and 0 on the diagonal."""
    links = np.nan_to_num(matrix[~np.eye(len(matrix), dtype=bool)])
    if np.abs(links).max() > 1 or np.isin(links, (0, 1)).all():
        return False
    return bool(np.allclose(matrix.diagonal(), 1, atol=1e-3) or links.min() < 0 or links.all())


def _time_by_region(matrix: Matrix, regions: Labels, source: str) -> tuple[np.ndarray, Labels]:
    """Names show which axis holds the regions; else their number does; else the shorter axis."""
    axes = [(matrix.values, matrix.columns), (matrix.values.T, matrix.rows)]
    named = [(v, names) for v, names in axes if names and not is_numbering(names)]
    if named:
        values, names = named[0]
        keys = set(map(region_key, regions or ()))
        kept = [
            position
            for position, name in enumerate(names)
            if region_key(name) in keys or not (keys or (is_covariate(name) and not is_sided(name)))
        ]
        kept = kept or list(range(len(names)))  # so that the mismatch is reported
        if len(kept) < len(names):
            logger.info("Not regions, in %s: %s.", source, listing(np.delete(names, kept)))
        own = tuple(names[position] for position in kept)
        return values[:, kept], name_regions(own, regions, len(own), source)
    values, numbers = min(
        axes, key=lambda axis: (axis[0].shape[1] != len(regions or ()), axis[0].shape[1])
    )
    if regions is None:
        logger.info(
            "Read %s as %d time points of %d unnamed regions. Name them with --regions FILE.",
            source,
            *values.shape,
        )
    return values, name_regions(numbers, regions, values.shape[1], source)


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
