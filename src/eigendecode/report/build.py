"""report.html and the files beside it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from eigendecode import __version__
from eigendecode.archive.contents import Archive
from eigendecode.errors import InputError
from eigendecode.report import paper, style, words
from eigendecode.report.answer import answer, scope
from eigendecode.report.brain.anatomy import BY_POSITION, Anatomy, Paths, attach, read_anatomy
from eigendecode.report.brain.overlay import draw_overlay
from eigendecode.report.charts import CHARTS, WIDTH
from eigendecode.report.files import Exhibit, Files
from eigendecode.report.page import cards, methods, tables
from eigendecode.report.view import View

MOST_VECTORS = 1_024  # in eigenvectors.tsv, which grows with the square of the regions
_ON_EVERY_GRAPH = ("accuracy", "offsets", "kept", "stability")


def build_report(
    folder: str | os.PathLike[str],
    on_progress: Callable[[float, float], None] | None = None,
    *,
    atlas: Any = None,
    regions: str | os.PathLike[str] | None = None,
    mesh: Paths | None = None,
) -> Path:
    """Write `folder`/report.html, figures/ and patterns/ from the folder alone.

    An `atlas` (with its `regions` table) or a `mesh` (left and right surface files) is copied into
    the folder first, so later reports need not be given it again.
    """
    results = Archive(folder)
    if any(given := read_anatomy(atlas, regions, mesh)):
        attach([View(results, name) for name in results.datasets], *given)
    files = Files(Path(folder))
    files.write("report.html", _page(results, files, on_progress))
    files.remove_stale()
    return Path(folder, "report.html")


def write_page(results: Archive, path: Path) -> Path:
    """Write the page alone, with no files beside it and so no links to any."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is one HTML page. Give a name that ends in .html, not {path}.")
    Files(path.parent).write(path.name, _page(results, Files(None), None))
    return path


def _page(
    results: Archive, files: Files, on_progress: Callable[[float, float], None] | None
) -> bytes:
    datasets, parts = [View(results, name) for name in results.datasets], list[dict[str, Any]]()
    with style.report_style():
        for data in datasets:
            parts.append(_part(data, files, f"{data.name}/" if len(datasets) > 1 else ""))
            if on_progress:
                on_progress(len(parts), len(datasets))
        wanted = files.folder and (files.folder / paper.FOLDER).is_dir()
        paper_tables, paper_figures = paper.draw_paper(datasets, files) if wanted else ({}, [])
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eigendecode.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.jinja").render(
        parts=parts,
        linked=files.folder is not None,
        results=results,
        overlaps=tables.overlaps(results.table("iou")),
        paper=paper_figures,
        paper_tables=paper_tables,
        by_position=BY_POSITION,
        version=__version__,
    )
    return page.encode()


def _part(data: View, files: Files, place: str) -> dict[str, Any]:
    """All that the page shows of one data set. Its files go in the subfolder `place`."""
    anatomy = Anatomy.of(data)
    if data.kept:
        vectors = data.eigenvectors[sorted({*data.kept[:MOST_VECTORS], *data.shown})].add_prefix(
            "frequency_"
        )
        vectors.insert(0, "region", anatomy.table.index)
        files.table(f"patterns/{place}eigenvectors", vectors)
    return {
        "data": data,
        "place": place,
        "anatomy": anatomy,
        "view": type(anatomy.view).__name__,
        "scope": scope(data),
        "tiles": tables.tiles(data),
        "answer": answer(data),
        "charts": {name: _charts(data, name, files, place) for name in CHARTS},
        "frequency_cards": cards.frequency_cards(data, anatomy, files, place),
        "class_cards": cards.class_cards(data, anatomy, files, place),
        "overlay": _overlay(data, files, place),
        "planted": tables.planted(data),
        "class_scores": tables.class_scores(data),
        "settings": tables.settings(data),
        "failures": tables.failures(data),
        "methods": methods.write_methods(data),
    }


def _charts(data: View, name: str, files: Files, place: str) -> list[Exhibit]:
    """One chart, or one for each graph where graphs are compared."""
    chart, drawn = CHARTS[name], []
    for graph in data.graphs if name in _ON_EVERY_GRAPH else [data.graph_name]:
        own = data.on_graph(graph)
        if (numbers := chart.numbers(own)).empty:
            continue
        several = len(data.graphs) > 1 and name in _ON_EVERY_GRAPH
        tested = pd.notna(data.score["test_balanced_accuracy_low"])
        model = numbers["model"].iloc[0] if name == "kept" else own.model
        title = chart.title + f": {data.graph_label(graph)}" * several
        intervals = "Intervals are 95%, over subjects." * tested
        caption = chart.caption.format(intervals=intervals, model=words.MODELS[model])
        file = f"figures/{place}{name}" + f"-{graph}" * several
        drawn.append(Exhibit(title, caption, files.figure(file, chart.figure(numbers), numbers)))
    return drawn


def _overlay(data: View, files: Files, place: str) -> list[Exhibit]:
    mean = data.results.mean_image(data.name)
    if mean is None or (atlas := data.results.atlas(data.name)) is None:
        return []
    figure = Figure(figsize=(WIDTH, 2.1), dpi=200)
    cuts = draw_overlay(figure.add_axes((0, 0, 1, 1)), atlas, mean)
    caption = (
        "If the borders do not follow the brain, the maps and the atlas are in different spaces "
        "and the results above are void."
    )
    picture = files.figure(f"figures/{place}atlas", figure, cuts)
    return [Exhibit("The atlas over the mean map", caption, picture)]
