from pathlib import Path
from typing import Literal

from eigendecode.cli.console import progress_bar
from eigendecode.cli.outcome import carry_out


def reproduce(
    *,
    out: Path | None = None,
    quick: bool = False,
    local_copy: Path | None = None,
    executor: Literal["local", "slurm"] | None = None,
    jobs: int | None = None,
    device: str | None = None,
    dry_run: bool = False,
) -> None:
    """Rerun the experiments of El Ouahidi et al. (2022), and draw its tables and figures.

    Parameters
    ----------
    out
        The results folder. If not given, reproduction or reproduction-quick.
    quick
        Small networks, few epochs and few runs, for a laptop. The full scale needs a GPU.
    local_copy
        A clone of the authors' repository, or a folder of its files, in place of a download.
    executor
        Train on this machine, or in a Slurm job array.
    jobs
        Worker processes, or Slurm jobs.
    device
        auto, cpu, cuda or cuda:N.
    dry_run
        Get the data, count the fits and estimate time and memory, without training.
    """
    from eigendecode.study.paper import paper_study
    from eigendecode.study.settings import overridden

    with progress_bar("Getting the published data") as on_progress:
        study = paper_study(quick, local_copy, on_progress)
    study = overridden(study, out, executor=executor, jobs=jobs, device=device)
    carry_out(study, dry_run, paper_figures=True)
