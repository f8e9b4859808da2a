"""`decode`: a whole analysis of maps in memory."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.analysis.compute.workspace import Workspace
from eigendecode.analysis.inputs import checked_dataset, read_graphs
from eigendecode.analysis.procedure import analyse
from eigendecode.datasets.named import is_built_in, read_anatomy
from eigendecode.decoder.inputs import as_maps
from eigendecode.design.folds import DEFAULT_FOLDS, SIDES
from eigendecode.errors import InputError
from eigendecode.io.bundle import Bundle
from eigendecode.maps.table import MapTable
from eigendecode.regions import names_of
from eigendecode.results import Results
from eigendecode.settings import parse_study

DATASET, GRAPH = "maps", "connectome"  # their names in the tables


def decode(
    maps: Any,
    labels: Any = None,
    *,
    target: Any = None,
    subjects: Any = None,
    groups: Any = None,
    confounds: Any = None,
    graph: Any = None,
    atlas: Any = None,
    regions: Any = None,
    mesh: Any = None,
    mask: Any = None,
    analyze: str | None = None,
    folds: Any = DEFAULT_FOLDS,
    train: Any = None,
    test: Any = None,
    model: str | Sequence[str] = "auto",
    keep: int | str | Sequence[int | str] = "auto",
    standardize: str | None = None,
    permutations: int = 999,
    controls: bool = True,
    rivals: bool = True,
    zeros: str = "auto",
    neighbors: int = 8,
    recipe: str = "default",
    seed: int = 0,
    jobs: int = 1,
) -> Results:
    """Decode `labels` or a `target` from `maps` in held-out subjects, and test the result.

    Parameters
    ----------
    maps : DataFrame or array of (maps, regions), or images
        A DataFrame joins the graph by name. Images are paths or nibabel images.
    labels, subjects, groups : an entry per map
        No subject is both trained and tested on. A group, such as a family, stays in one fold.
    target : a number per map
        In place of `labels`. Maps where it is NaN are left out.
    confounds : DataFrame with a row per map
        Regressed out of the maps, with slopes from each fold's training subjects.
    graph : BrainGraph, connectome, file, fetched name, "geometry" or "learned"
        Without one, each fold learns its own; but images with no atlas take their geometry.
    atlas : file, two hemispheres' files, image or fetched name
        Gives the regions, their positions and the brain pictures. Images without one are divided
        into compact parcels.
    regions : DataFrame or file
        A row per region: `name`, and any of `network`, `x`, `y`, `z` and `sphere_x` to `sphere_z`.
    mesh : two files
        The left and right surfaces of a surface atlas or of surface images.
    mask : file or image
        The voxels or vertices of the images to use.
    analyze : "radiological" or "neurological"
        How Analyze files without a .mat file are stored.
    folds : int, or an entry per map
        A number of folds of whole subjects; each map's fold; or "train", "validation" and "test".
    train, test : masks over the maps
        For cross-decoding: the kind of map that trains, and the kind that held-out subjects give.
    model : "auto", "blend", "linear", "mixture", "kernel", "mlp", "resnet", or a list of them
    keep : "auto", "all", a number of frequencies, or a list to choose from
    standardize : None or "subject"
        Z-score each person's maps among themselves. Everyone needs a like set of maps.
    permutations : int
        Of the labels, for every p.
    controls, rivals : bool
        Compare with other bases, and with standard models.
    zeros : "auto", "missing" or "real"
        What exact zeros and codes such as -999 mean. "auto" refuses those that go with the labels.
    neighbors : int
        The links that each region keeps, unless `graph` is a BrainGraph.
    recipe : "default" or "paper"
    seed : int
    jobs : int
        Worker processes, or -1 for one per core. Results do not depend on it.
    """
    if (labels is None) == (target is None):
        raise InputError("Give `labels`, with the class of each map, or a number as `target`.")
    atlas, listed, surfaces = read_anatomy(atlas, regions, mesh)
    table = _table(maps, atlas, mask, surfaces, analyze)
    roles = {"label": labels, "target": target, "subject": subjects, "group": groups}
    for name, own in (("train", train), ("test", test)):
        if own is not None and np.asarray(own).dtype != bool:
            raise InputError(f"`{name}` must hold True or False for each map.")
        roles[name] = own.rename(None) if isinstance(own, pd.Series) else own
    counted = np.ndim(folds) == 0
    info, source = _columns(
        maps, len(table.values), roles | ({} if counted else {"folds": folds}), confounds
    )
    if counted and subjects is None:
        raise InputError(
            "Maps of one person must not be both trained and tested on. Give each map's person as "
            "`subjects`, or its fold as `folds`."
        )
    if counted:
        source["folds"] = None if folds == DEFAULT_FOLDS else _plain(folds)  # None allows fewer
    elif info[source["folds"]].astype(str).str.lower().isin(SIDES).all():
        source["split"] = source.pop("folds")
    if is_built_in(graph):
        source["graphs"] = {graph: {}}
    elif graph is not None:
        source["graphs"] = {
            GRAPH: str(graph) if isinstance(graph, str | os.PathLike) else "(given)"
        }
    source |= {name: {source[name]: "True"} for name in ("train", "test") if name in source}
    source |= {"zeros": zeros, "standardize": standardize}
    study = parse_study(
        {"datasets": {DATASET: source}, "execution": {"jobs": jobs}}
        | {"grids": {"models": model, "keep": _plain(keep)}, "recipe": recipe, "seed": seed}
        | {"permutations": permutations, "controls": controls, "rivals": rivals}
        | {"neighbors": neighbors}
    )
    study = study.on_geometry(DATASET) if table.is_of_parcels else study
    if (graphs := read_graphs(study, DATASET, {GRAPH: graph})) and table.is_of_parcels:
        raise InputError("The graph has regions of its own. Give them with `atlas`.")
    dataset = checked_dataset(study, DATASET, replace(table, info=info), graphs, listed, surfaces)
    return analyse(study, {DATASET: dataset}, Workspace(study.execution))


def _table(maps: Any, atlas: Any, mask: Any, mesh: Bundle | None, analyze: str | None) -> MapTable:
    first = next(iter(maps), None) if isinstance(maps, list | tuple | pd.Series) else maps
    first = first[0] if isinstance(first, tuple) else first  # two hemispheres
    if isinstance(first, str | os.PathLike) or hasattr(first, "to_filename"):
        from eigendecode.maps.image_table import parcellate_images

        return parcellate_images(maps, atlas, mask, mesh, analyze)
    if mask is not None:
        raise InputError("The maps hold region values, and a mask needs images. Drop `mask`.")
    values = pd.DataFrame(as_maps(maps), columns=names_of(maps), copy=False)
    return MapTable(values.rename(columns=str), pd.DataFrame(), atlas)


def _columns(
    maps: Any, count: int, roles: dict[str, Any], confounds: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """What is known of each map as one table, and the column that plays each role."""
    given = [(role, own) for role, own in roles.items() if own is not None]
    if confounds is not None:
        frame = pd.DataFrame(confounds)
        named = frame if names_of(frame) else frame.add_prefix("confound_")
        given += [("confounds", own) for _, own in named.items()]
    columns: dict[str, Any] = {}
    source: dict[str, Any] = {"confounds": []}
    index = maps.index if isinstance(maps, pd.DataFrame | pd.Series) else None
    for role, own in given:
        if np.ndim(own) != 1 or len(own) != count:
            raise InputError(f"The {role} must have one entry for each of the {count:,} maps.")
        if isinstance(own, pd.Series):
            index = own.index if index is None else index
            if not own.index.equals(index) and own.index.isin(index).all():
                raise InputError(
                    f"The {role} list the maps' rows in another order. Line them up with `.loc`, "
                    "or pass `.to_numpy()` to go by position."
                )
        column = pd.Series(own).reset_index(drop=True)
        name = role if column.name is None or str(column.name) in columns else str(column.name)
        if name in (names_of(maps) or ()):
            raise InputError(f"Column {name!r} is among the maps' regions. Drop it from the maps.")
        columns[name] = column
        source[role] = [*source[role], name] if role == "confounds" else name
    return pd.DataFrame(columns), source


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
