from pathlib import Path

from eigendecode.cli.console import output, progress_bar


def report(
    folder: Path,
    /,
    *,
    atlas: list[str] | None = None,
    regions: Path | None = None,
    mesh: list[Path] | None = None,
) -> None:
    """Rebuild report.html, its figures and its brain images from a results folder.

    Parameters
    ----------
    folder
        The --out of demo, decode, run or reproduce.
    atlas
        An atlas to draw the patterns on, joined by region name. It is copied into the folder.
    regions
        A table of that atlas's labels: index, name, and optionally network.
    mesh
        The left and right surface files for a surface atlas. They are copied into the folder.
    """
    from eigendecode.report.build import build_report

    with progress_bar("Drawing the report") as on_progress:
        path = build_report(folder, on_progress, atlas=atlas, regions=regions, mesh=mesh)
    output.print(f"Report: {path}")
