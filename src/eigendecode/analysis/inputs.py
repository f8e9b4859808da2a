"""From a table of maps to a checked data set, before anything is fitted or written."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eigendecode.analysis.joining import join_regions, positions_of, swap_hemispheres
from eigendecode.datasets.named import graphs_for, resolve
from eigendecode.design import crossing, folds
from eigendecode.design.checks.copies import stray_copies
from eigendecode.design.checks.others import other_columns
from eigendecode.design.checks.screening import rows_named, screened
from eigendecode.design.checks.targets import check_classes, read_target
from eigendecode.design.confounds import confound_notes, read_confounds
from eigendecode.design.dataset import Dataset
from eigendecode.design.design import Design
from eigendecode.design.exchange import Exchange, crossed
from eigendecode.design.within import check_alike
from eigendecode.errors import InputError
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle
from eigendecode.maps.table import MapTable
from eigendecode.regions import is_numbering
from eigendecode.settings import GEOMETRY, DataSource, Study

logger = logging.getLogger(__name__)
ALMOST_NOTHING = 0.2  # of the labels that a free shuffle would change


def read_graphs(
    study: Study, name: str, given: Mapping[str, Any] | None = None
) -> dict[str, BrainGraph]:
    """The data set's graphs that come from a connectome. `given` stands in for their files."""
    graphs = {}
    for key, source in study.datasets[name].graphs.items():
        own = (given or {}).get(key, source.connectome)
        if isinstance(own, BrainGraph):
            graphs[key] = own
        elif own is not None:
            own = resolve(own, "graph") if isinstance(own, str | os.PathLike) else own
            graphs[key] = BrainGraph.from_connectome(own, study.neighbors, source.regions)
    return graphs


def checked_dataset(
    study: Study,
    name: str,
    table: MapTable,
    graphs: dict[str, BrainGraph],
    listed: pd.DataFrame | None = None,
    mesh: Bundle | None = None,
) -> Dataset:
    """`listed` is a regions table that came without an atlas."""
    source, names = study.datasets[name], None if listed is None else list(listed["name"])
    regions, graphs, atlas, notes = join_regions(table.values, graphs, table.atlas, names)
    positions, geometry = positions_of(regions, atlas, listed, mesh), None
    if GEOMETRY in source.graphs and GEOMETRY not in graphs:
        if positions is None:
            raise InputError(
                "A geometry graph needs the position of every region. Give a volume --atlas, a "
                "surface one with --mesh, or --regions with the columns x, y and z."
            )
        graphs[GEOMETRY] = BrainGraph.from_positions(positions, study.neighbors)
    elif study.controls and positions is not None and GEOMETRY not in graphs:
        geometry = BrainGraph.from_positions(positions, study.neighbors)
    for key in (key for key, graph in source.graphs.items() if graph.swap_hemispheres):
        graphs[key] = swap_hemispheres(graphs[key])
        notes.append(f"Graph {key} has its hemispheres swapped on purpose. It is never chosen.")

    info, outcome = table.info, source.outcome
    used, is_test = np.ones(len(info), dtype=bool), None
    if source.train or source.test:
        trains, is_test = crossing.kinds_of(info, source.train, source.test)
        info = info.assign(
            **{outcome: crossing.paired_labels(info[outcome], source.train, source.test)}
        )
        used = trains | is_test
    if source.target:
        info = info.assign(**{outcome: read_target(info[outcome])})
    labelled = (info[outcome].notna() & (info[outcome] != "")).to_numpy()
    for lacking, why in ((~used, "are of neither kind"), (used & ~labelled, f"have no {outcome}")):
        notes += [f"{lacking.sum():,} maps {why} and were left out."] * bool(lacking.any())
    used &= labelled
    info, values = info[used], table.values.to_numpy(dtype=np.float64)
    if not used.all():
        values, is_test = values[used], None if is_test is None else is_test[used]
    design = _design(source, info, values, study.seed, notes, is_test)
    order = design.canonical_rows(values, regions)
    rows = info.index.to_numpy()[order]
    values, gaps = screened(
        values[order], np.array(regions), rows, design.subset(order), source.zeros
    )
    if len(copies := stray_copies(values, rows, design.subset(order))):
        notes.append(f"{rows_named(rows[copies])} a copy under another subject, and were left out.")
        order, rows, values = (np.delete(own, copies, axis=0) for own in (order, rows, values))
    design, info = design.subset(order), info.iloc[order]

    if source.standardize:
        check_alike(design)
    confounds, facts = None, list(table.notes)
    if "graphs" not in source.model_fields_set and (offers := graphs_for(regions)):
        facts.append(
            f"No graph was given, so one is learned. These regions have public connectomes: run "
            f"`eigendecode fetch {offers[0]}` and give --graph {' or '.join(offers)}."
        )
    if source.confounds:
        confounds = read_confounds(info[source.confounds])
        facts += confound_notes(confounds, design)
        categories = [column.cat.codes for _, column in confounds.select_dtypes("category").items()]
        design = replace(design, strata=crossed(*categories) if categories else None)
    if study.permutations and Exchange.of(design).mobility < ALMOST_NOTHING:
        raise InputError(
            "This design lets almost no label trade places with another, so no permutation can "
            "test it. Check --subject and --group, or give --permutations 0."
        )
    for level, own in ((logging.INFO, facts), (logging.WARNING, notes + gaps)):
        for note in own:
            logger.log(level, "%s", note)
    anatomy = {
        "atlas.safetensors": atlas and atlas.to_bundle(),
        "mean_image.safetensors": table.mean_image,
        "mesh.safetensors": mesh,
        "regions.tsv": listed,
    }
    anatomy = {file: own for file, own in anatomy.items() if own is not None}
    notes, unnamed = facts + notes + gaps, is_numbering(list(table.values))
    others = other_columns(info, [name for name in source.columns if name != source.folds], design)
    facts_of_rows = name, values, regions, rows, design, confounds
    rest = positions, geometry, bool(source.standardize)
    return Dataset(*facts_of_rows, graphs, anatomy, notes, unnamed, others, *rest)


def _design(
    source: DataSource,
    info: pd.DataFrame,
    values: np.ndarray,
    seed: int,
    notes: list[str],
    is_test: np.ndarray | None,
) -> Design:
    outcome = info[source.outcome]
    subjects, groups = (info.get(name) for name in (source.subject, source.group))
    if source.label:
        check_classes(outcome)
    design = Design.of(outcome, subjects, groups, bool(source.target))
    if is_test is not None:
        crossing.check_shared(design := replace(design, is_test=is_test))
    if count := int((outcome == "n/a").sum()):
        notes.append(
            f"'n/a' is decoded as a class of {count:,} maps. If it means unknown, empty its cells."
        )
    if not (given := source.split or source.folds) or isinstance(given, int):
        return folds.with_drawn_folds(design, given or None, seed)
    partition = folds.with_given_split if source.split else folds.with_given_folds
    design = partition(design, info[given].astype("string").fillna("").astype(str))
    others = info.drop(columns=[source.outcome, given, *source.train, *source.test]).astype(str)
    others = others.loc[:, [not own.equals(outcome.astype(str)) for _, own in others.items()]]
    if source.subject is None and (people := folds.find_people(design, values, others)):
        notes.append(f"Column {people!r} holds people, so it serves as --subject.")
        return _design(
            source.model_copy(update={"subject": people}), info, values, seed, [], is_test
        )
    if source.folds and folds.differ_in_classes(design):
        how = source.target or "their mix of classes"
        differ = f"The folds of column {given!r} differ in {how}, as sites may"
        if len(design.folds) < 3:
            raise InputError(
                f"{differ}, and two such folds cannot show that it is not the site that decodes. "
                f"Give --folds a number, with --confounds {given}."
            )
        notes.append(f"{differ}. So each counts as a group, for the intervals and the tests.")
        return partition(replace(design, groups=info[given].to_numpy(str)), info[given].astype(str))
    return design
