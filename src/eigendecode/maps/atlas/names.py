"""Names for an atlas's regions, joined by label and checked against the hemispheres."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.errors import InputError
from eigendecode.io.images import without_extension
from eigendecode.io.images.folders.entities import entities
from eigendecode.io.names import (
    DESCRIBING,
    Names,
    read_regions_table,
    source_name,
    without_background,
)
from eigendecode.io.opening import PathLike
from eigendecode.maps.atlas.regions import Regions
from eigendecode.regions import check_unique, is_background, listing, match_regions, region_key

_NO_NAME = ("", "background", "???", "clear label")  # which no label but 0 has


def sidecar_of(atlas: PathLike) -> Path | None:
    """The table of an atlas's labels: of the same stem, MRIcron's, or inherited as in BIDS."""
    stem = Path(without_extension(str(atlas))).absolute()
    for path in (Path(f"{stem}.tsv"), Path(f"{stem}.nii.txt")):
        if os.path.lexists(path):
            return path
    own = entities(Path(stem.name))
    depth = [(folder / "dataset_description.json").exists() for folder in stem.parents]
    for folder in stem.parents[: depth.index(True) + 1 if any(depth) else 1] if own else ():
        tables = {path: entities(Path(path.stem)) for path in folder.glob("*-*seg.tsv")}
        if fitting := [path for path, found in tables.items() if found.items() <= own.items()]:
            return max(sorted(fitting), key=lambda path: len(tables[path]))
    return None


def name_regions(
    regions: Regions, labels: pd.DataFrame, atlas: str, given: Names | None
) -> tuple[Regions, pd.DataFrame, list[str]]:
    """The regions less any medial wall, their table (index, name and more), and what to tell."""
    regions, labels = _without_walls(regions, labels)
    named = bool((labels["name"] != "").all())
    table = labels.assign(name=labels["name"].where(labels["name"] != "", labels["index"].map(str)))
    table["name"] = _with_sides(table["name"], regions.sides)
    notes, source = list[str](), atlas if given is None else source_name(given)
    if given is not None:
        table, notes = _described(regions, table, named, read_regions_table(given), source)
        regions, table = _without_walls(regions, table)
    elif not named:
        notes.append("regions without a name are called by their label; name them with --regions")
    check_unique(table["name"], source)
    check_sides(list(table["name"]), regions.sides, atlas, source)
    if not regions.space.surfaces and "x" not in table:
        table[["x", "y", "z"]] = regions.centroids.round(2)
    return regions, table, notes


def _without_walls(regions: Regions, table: pd.DataFrame) -> tuple[Regions, pd.DataFrame]:
    """In a volume, a label called `unknown` is still brain. On a surface it fills the wall."""
    areas = [region_key(name)[1] for name in table["name"]]
    kept = np.array([not area.endswith("medialwall") for area in areas])
    if regions.space.surfaces:
        kept &= [not is_background(area) and area != "corpuscallosum" for area in areas]
    if not kept.any():
        raise InputError("The atlas has no labels but the background and the medial wall.")
    return regions if kept.all() else regions.subset(kept), table[kept].reset_index(drop=True)


def _described(
    regions: Regions, labels: pd.DataFrame, named: bool, rows: pd.DataFrame, source: str
) -> tuple[pd.DataFrame, list[str]]:
    """The row of `rows` for each label: by the atlas's own names, by label, or else by position."""
    ids, notes = labels["index"].to_numpy(), []
    keys, own_keys = rows["name"].map(region_key), set(labels["name"].map(region_key))
    unnumbered = set(rows) <= {*DESCRIBING, *(f"number:{column}" for column in DESCRIBING[1:])}
    from_zero = is_background(rows["name"].iloc[0]) and len(set(ids)) == len(ids)
    # Names in the file outrank numbers: two releases of one atlas may be numbered oppositely.
    if named and own_keys <= set(keys):
        known = rows[keys.isin(own_keys)]
        have, want = list(known["name"]), list(labels["name"])
        table = known.iloc[match_regions(have, want, have_from=source, want_from="the atlas")]
    elif unnumbered and not named and from_zero and 0 < ids.min() <= ids.max() < len(rows):
        table = rows.iloc[ids]  # as in nilearn, whose lists start with label 0
    elif unnumbered:
        table = without_background(rows)
        if len(table) != len(ids) or named:
            raise InputError(
                f"{source} has no `index` column, and its {len(table)} names are not those of the "
                f"atlas's {len(ids)} regions. Add one with each region's value in the atlas."
            )
        notes.append(f"{Path(source).name} has no `index`, so its names were taken in label order")
    else:
        table = rows.iloc[_rows_by_label(regions, ids, rows, source)]
    if (blank := table["name"].str.casefold().isin(_NO_NAME).to_numpy()).any():
        raise InputError(
            f"{source} gives the atlas's labels {listing(ids[blank])} no name or calls them "
            "background. Its index must be the value in the atlas, with background as 0."
        )
    if unused := list(filter(None, without_background(rows.drop(table.index))["name"])):
        notes.append(f"{listing(unused)} of {Path(source).name} are not in the atlas")
    table = table.assign(index=ids, name=_with_sides(table["name"], regions.sides))
    return table.filter(["index", *DESCRIBING]).reset_index(drop=True), notes


def _rows_by_label(
    regions: Regions, ids: np.ndarray, rows: pd.DataFrame, source: str
) -> np.ndarray:
    index = _label_column(rows, ids, source)
    if regions.weights is not None and sorted(index) == list(range(len(ids))):
        index = index + 1  # the volumes of a probabilistic atlas, counted from 0
    have, want = list(index), list(ids)
    if len(set(want)) < len(want) and len(set(have)) < len(have):  # hemispheres numbered alike
        have = list(zip(have, (region_key(name)[0] for name in rows["name"]), strict=True))
        want = list(zip(want, regions.sides, strict=True))
    if repeated := sorted({key for key, n in Counter(have).items() if n > 1} & set(want)):
        raise InputError(f"{source} repeats the labels {listing(repeated)}. List each once.")
    position = {key: row for row, key in enumerate(have)}
    if missing := [label for label, key in zip(ids, want, strict=True) if key not in position]:
        raise InputError(
            f"{source} has no row for the atlas's labels {listing(missing)}. Its `index` column "
            "must hold the values in the atlas, not row numbers."
        )
    return np.array([position[key] for key in want])


def _label_column(rows: pd.DataFrame, ids: np.ndarray, source: str) -> pd.Series:
    """`index`, or else the one numeric column that holds every label."""
    if "index" in rows:
        return rows["index"]
    holding = rows[[c for c in rows if c.startswith("number:") and np.isin(ids, rows[c]).all()]]
    if not holding.shape[1] or holding.nunique(axis=1).max() > 1:
        raise InputError(
            f"{source} has no `index` column. Add one with each region's value in the atlas."
        )
    return holding.iloc[:, 0]


def _with_sides(names: pd.Series, sides: np.ndarray) -> pd.Series:
    """Tell apart regions that share a name by the hemisphere they lie in."""
    if not names.duplicated().any():
        return names
    unsided = names.map(lambda name: not region_key(name)[0]).astype(bool)
    return names.mask(names.duplicated(keep=False) & unsided & (sides != ""), sides + "_" + names)


def check_sides(names: Sequence[str], sides: np.ndarray, atlas: str, source: str) -> None:
    """Refuse names that say left where the atlas's regions lie right, and the reverse."""
    said = np.array([region_key(name)[0] for name in names])
    known = (said != "") & (sides != "")
    wrong = known & (said != sides)
    # Regions at the midline, and grids whose origin is not in it, put some on the wrong side.
    if wrong.sum() > 0.75 * known.sum() and len(set(sides[known])) == len(set(said[known])):
        raise InputError(
            f"Left and right are swapped: {listing(np.array(names)[wrong], most=3)} of {source} "
            f"lie in the other hemisphere of {atlas}. Give that file's own names as --regions."
        )
