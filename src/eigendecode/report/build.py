"""report.html and the files beside it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from eigendecode import __version__
from eigendecode.archive.contents import Archive
from eigendecode.errors import InputError
from eigendecode.io.opening import Progress
from eigendecode.report import paper, style, words
from eigendecode.report.answer.details import details
from eigendecode.report.answer.opening import answer, scope
from eigendecode.report.brain.anatomy import BY_POSITION, Anatomy, Paths, attach, given_anatomy
from eigendecode.report.brain.overlay import draw_overlay
from eigendecode.report.charts import CHARTS, WIDTH
from eigendecode.report.files import Exhibit, Files
from eigendecode.report.page import cards, maps, methods, tables
from eigendecode.report.view import View

MOST_VECTORS = 1_024  # in eigenvectors.tsv, which grows with the square of the regions
_PANELS = ("scores", "bands", None, "bases")  # of the overview; None is a pattern
_ON_EVERY_GRAPH = ("accuracy", "offsets", "kept", "stability")


def build_report(
    folder: str | os.PathLike[str],
    on_progress: Progress = None,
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
    if any(given := given_anatomy(atlas, regions, mesh)):
        attach([View(results, name) for name in results.datasets], *given)
    files = Files(Path(folder))
    files.write("report.html", _page(results, files, on_progress))
    files.remove_stale()
    return Path(folder, "report.html")


def write_page(results: Archive, path: Path) -> Path:
    """Write the page alone, with no files beside it and so no links to any."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is one HTML page. Give a name that ends in .html, not {path}.")
    Files(path.parent).write(path.name, _page(results, Files(None)))
    return path


def _page(results: Archive, files: Files, on_progress: Progress = None) -> bytes:
    datasets, parts = [View(results, name) for name in results.datasets], list[dict[str, Any]]()
    with style.report_style():
        for data in datasets:
            own = replace(files, place=f"{data.name}/") if len(datasets) > 1 else files
            parts.append(_part(data, own))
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


def _part(data: View, files: Files) -> dict[str, Any]:
    """All that the page shows of one data set."""
    anatomy = Anatomy.of(data)
    if data.kept:
        wanted = sorted({*data.kept[:MOST_VECTORS], *data.shown})
        vectors = data.eigenvectors[wanted].add_prefix("frequency_")
        vectors.insert(0, "region", anatomy.table.index)
        files.table("patterns/eigenvectors", vectors)
    return {
        "data": data,
        "place": files.place,
        "anatomy": anatomy,
        "view": type(anatomy.view).__name__,
        "scope": scope(data),
        "answer": answer(data),
        "overview": _overview(data, anatomy, files),
        "details": details(data),
        "charts": {
            name: list(_charts(data, name, files)) for name in CHARTS if name not in _PANELS
        },
        "bands": tables.bands(data),
        "band_cards": cards.band_cards(data, anatomy, files),
        "frequency_cards": cards.frequency_cards(data, anatomy, files),
        "class_cards": cards.class_cards(data, anatomy, files),
        "weight_cards": maps.weight_cards(data, anatomy, files),
        "peaks": maps.peak_rows(maps.peak_table(data, anatomy, files)),
        "overlay": _overlay(data, files),
        "planted": tables.planted(data),
        "class_scores": tables.class_scores(data),
        "settings": tables.settings(data),
        "failures": tables.failures(data),
        "methods": methods.write_methods(data),
    }


def _charts(data: View, name: str, files: Files) -> Iterator[Exhibit]:
    """One chart, or one for each graph where graphs are compared."""
    chart, several = CHARTS[name], len(data.graphs) > 1 and name in _ON_EVERY_GRAPH
    for own in map(data.on_graph, data.graphs) if several else [data]:
        if len(numbers := chart.numbers(own)):
            model = numbers["model"].iloc[0] if name == "kept" else own.model
            title = chart.title + f": {data.graph_label(own.graph_name)}" * several
            caption = chart.caption.format(intervals=_intervals(data), model=words.MODELS[model])
            file = f"figures/{name}" + f"-{own.graph_name}" * several
            yield files.figure(file, chart.figure(numbers), numbers, title, caption)


def _intervals(data: View) -> str:
    units = "groups" if data.facts.groups or data.source.group else "subjects"
    return f"Intervals are 95%, over {units}." * pd.notna(data.score[data.metric.columns[1]])


def _overview(data: View, anatomy: Anatomy, files: Files) -> Exhibit:
    """The four answers, at the width of a journal's page."""
    figure, parts, captions = Figure(figsize=(7.2, 5.2), layout="constrained"), [], []
    grid = figure.add_gridspec(2, 2)
    panels = [figure.add_subfigure(grid[place]) for place in range(4)]
    for letter, name, panel in zip("abcd", _PANELS, panels, strict=True):
        ax, shown = panel.add_subplot(), name == "scores" or not data.is_void
        title, numbers = CHARTS[name].title if name else "With which patterns?", pd.DataFrame()
        if name and shown and len(numbers := CHARTS[name].numbers(data)):
            CHARTS[name].draw(ax, numbers)
            caption = CHARTS[name].caption.format(intervals=_intervals(data))
        elif not name and (firm := [own for own in data.shown if own in data.interpretable]):
            anatomy.draw(ax, pattern := data.eigenvectors[firm[0]], words.EIGENVECTOR_UNIT)
            numbers, label = anatomy.describe(pattern), data.frequencies["label"][firm[0]]
            ax.set_title(f"Frequency {firm[0]}", loc="center", fontweight="normal")
            caption = "The strongest stable pattern." + f" Red {data.red_means(label)}." * bool(
                label
            )
        elif not name and (passing := list(data.thresholded.values())):
            pattern = max(passing[::-1], key=lambda own: (own != 0).sum())
            anatomy.draw(ax, pattern, words.CLASS_UNIT)
            numbers, red = anatomy.describe(pattern), data.red_means(str(pattern.name))
            caption = f"The regions that pass the corrected test. Red {red}."
        else:
            caption = "Not measured." if name and shown else "Nothing to interpret."
            ax.text(0.5, 0.5, caption, ha="center", color=style.MUTED)
            ax.set_axis_off()
        panel.suptitle(f"{letter}  {title}", x=0.02, ha="left", fontsize=10, fontweight="bold")
        parts.append(numbers.assign(panel=letter))
        captions.append(f"({letter}) {caption}")
    return files.figure(
        "figures/overview", figure, pd.concat(parts), "Overview", " ".join(captions)
    )


def _overlay(data: View, files: Files) -> list[Exhibit]:
    mean = data.results.mean_image(data.name)
    if mean is None or (atlas := data.results.atlas(data.name)) is None:
        return []
    figure = Figure(figsize=(WIDTH, 2.1), dpi=200)
    cuts = draw_overlay(figure.add_axes((0, 0, 1, 1)), atlas, mean)
    caption = (
        "If the borders do not follow the brain, the maps and the atlas are in different spaces "
        "and the results above are void."
    )
    return [files.figure("figures/atlas", figure, cuts, "The atlas over the mean map", caption)]
