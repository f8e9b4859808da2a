"""Read and check the files of one data set, before anything is trained or written."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from eigendecode.datasets.named import resolve
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.io.names import read_region_names
from eigendecode.io.tables import find_column, read_table
from eigendecode.limits import MAX_CLASSES, check_limit
from eigendecode.maps.load import load_maps
from eigendecode.regions import is_numbering, listing
from eigendecode.study.cautions import cautions, confound_notes
from eigendecode.study.dataset import Dataset
from eigendecode.study.joining import join_regions, swap_hemispheres
from eigendecode.study.partition import check_trainable, column, partition
from eigendecode.study.settings import DataSource, Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    graphs: dict[str, BrainGraph]  # those that come from a connectome
    anatomy: dict[str, Bundle]  # "atlas" and "mean_image", where there are any
    regions: pd.DataFrame | None  # a regions table that came without an atlas
    notes: list[str]
    checksums: dict[str, str]


def load_inputs(
    study: Study, name: str, on_progress: Callable[[float, float], None] | None = None
) -> Inputs:
    source = study.datasets[name]
    maps_path, atlas = resolve(source.maps, "maps"), None
    if source.atlas:
        from eigendecode.maps.atlas import load_atlas

        paths = [resolve(path, "atlas") for path in source.atlas]
        atlas = load_atlas(paths if len(paths) > 1 else paths[0], source.regions)
    listed = read_region_names(source.regions) if source.regions and not atlas else None
    graphs = {
        key: BrainGraph.from_connectome(
            resolve(graph.connectome, "graph"), study.neighbors, graph.regions
        )
        for key, graph in source.graphs.items()
        if graph.connectome
    }
    known = [graph.regions for graph in graphs.values() if graph.regions]
    fold_column = source.folds if isinstance(source.folds, str) else source.split
    ids = [key for key in (source.subject, source.group, fold_column) if key]
    table = load_maps(
        maps_path,
        regions=next((names for names in known if not is_numbering(names)), listed),
        n_regions=next((graph.n_regions for graph in graphs.values()), None),
        columns=list(dict.fromkeys([source.label, *ids, *source.confounds])),
        atlas=atlas,
        mask=source.mask,
        where=source.where,
        participants=source.participants,
        subject=source.subject,
        on_progress=on_progress,
    )
    regions, graphs, notes = join_regions(
        table.values, graphs, atlas.names if atlas else None, listed
    )
    if table.atlas:  # refuses other regions, and left and right swapped by a join by position
        own_names = regions == list(table.values)
        table.atlas.positions_in(regions, "the maps" if own_names else "the graph")
        if own_names and is_numbering(table.atlas.names) and not is_numbering(regions):
            # Else the pictures would follow the graph's order, which need not be the maps'.
            table.atlas = replace(table.atlas, table=table.atlas.table.assign(name=regions))
            notes.append(
                "The atlas names no regions, so its labels were joined to the maps' columns by "
                "position. The brain pictures are right only if both are in the same order."
            )
    for key in (key for key, graph in source.graphs.items() if graph.swap_hemispheres):
        graphs[key] = swap_hemispheres(graphs[key])
        notes.append(f"Graph {key} has its hemispheres swapped on purpose. It is never chosen.")

    labelled = (table.info[source.label] != "").to_numpy()
    info, values = table.info[labelled], table.values.to_numpy(dtype=np.float64)
    if not labelled.all():
        values = values[labelled]
        notes.append(f"{(~labelled).sum():,} maps have no {source.label} and were left out.")
    _check_columns(source, info, ids)
    held_out_in, validation = partition(source, info, study.seed)
    dataset = Dataset(
        name,
        np.ascontiguousarray(values),
        regions,
        info[source.label].to_numpy(dtype=str),
        column(info, source.subject),
        column(info, source.group),
        info[source.confounds] if source.confounds else None,
        held_out_in,
        validation,
        info.index.to_numpy(),
        next(key for key, graph in source.graphs.items() if not graph.swap_hemispheres),
        study.seed,
    )
    check_trainable(dataset)
    notes += cautions(source, info, dataset)
    table.notes += confound_notes(dataset)
    for note in table.notes:
        logger.info("%s", note)
    for note in notes:
        logger.warning("%s", note)
    anatomy = {"atlas": table.atlas and table.atlas.to_bundle(), "mean_image": table.mean_image}
    return Inputs(
        dataset,
        graphs,
        {kind: bundle for kind, bundle in anatomy.items() if bundle},
        _regions_table(Path(source.regions)) if listed and source.regions else None,
        table.notes + notes,
        _checksums(dataset, graphs),
    )


def _check_columns(source: DataSource, info: pd.DataFrame, ids: list[str]) -> None:
    classes = info[source.label].unique()
    if len(classes) < 2:
        held = f"one class, {listing(classes)}" if len(classes) else "no label"
        raise InputError(
            f"Column {source.label!r} holds {held}. Decoding needs two or more classes: check "
            "--label and --where."
        )
    remedy = "Give --label a column of classes, not of ids or measurements."
    check_limit(len(classes), MAX_CLASSES, f"classes in column {source.label!r}", remedy)
    if 2 * len(classes) > len(info):
        raise InputError(
            f"Column {source.label!r} has {len(classes)} values for {len(info)} maps. {remedy}"
        )
    for name in ids:
        if empty := int((info[name] == "").sum()):
            raise InputError(
                f"Column {name!r} is empty for {empty:,} maps, so they belong to no fold. "
                "Fill it in, or remove those rows."
            )
    if source.subject:
        people = info[source.subject].drop_duplicates()
        alike = people.str.casefold().str.removeprefix("sub-").duplicated(keep=False)
        if alike.any():
            raise InputError(
                f"Column {source.subject!r} holds {listing(people[alike])}, so one person may be "
                "both trained and tested on. Give each person one id, plainly unlike the others."
            )


def _regions_table(path: Path) -> pd.DataFrame | None:
    table = read_table(path)
    found = {find_column(table, name): name for name in ("name", "network", "x", "y", "z")}
    found.pop(None, None)
    return table[list(found)].rename(columns=found) if "name" in found.values() else None


def _checksums(dataset: Dataset, graphs: dict[str, BrainGraph]) -> dict[str, str]:
    """Of what fits are made from, so that a moved file or an unused column changes nothing."""

    def digest(*parts: object) -> str:
        total = hashlib.sha256()
        for part in parts:
            if isinstance(part, np.ndarray) and part.dtype.kind == "f":
                total.update(np.ascontiguousarray(part, dtype="<f8").data)
            else:
                total.update(json.dumps(np.asarray(part).tolist()).encode())
        return total.hexdigest()

    return {
        "maps": digest(dataset.regions, dataset.values),
        "labels": digest(dataset.labels),
        "subjects": digest(dataset.subjects, dataset.groups),
        "folds": digest(dataset.held_out_in, dataset.validation),
        "confounds": digest(dataset.confounds),
        **{
            f"graph {name}": digest(graph.regions, graph.connectome)
            for name, graph in graphs.items()
        },
    }
