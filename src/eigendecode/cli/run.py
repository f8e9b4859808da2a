from pathlib import Path
from typing import Literal

from eigendecode.cli.outcome import carry_out


def run(
    study: Path,
    /,
    *,
    out: Path | None = None,
    executor: Literal["local", "slurm"] | None = None,
    jobs: int | None = None,
    device: str | None = None,
    dry_run: bool = False,
    no_report: bool = False,
) -> None:
    """Run or resume the study in a TOML file. These options override the file's.

    Parameters
    ----------
    study
        A study file, or the study.toml of a results folder.
    out
        The results folder. If neither this nor the file names one, NAME-results beside NAME.toml.
    executor
        Train on this machine, or in a Slurm job array.
    jobs
        Worker processes, or Slurm jobs. Results do not depend on it.
    device
        auto, cpu, cuda or cuda:N.
    dry_run
        Check the inputs, count the fits and estimate time and memory, without training.
    no_report
        Write the tables and the model only.
    """
    from eigendecode.study.settings import overridden, read_study

    settings = overridden(read_study(study), out, executor=executor, jobs=jobs, device=device)
    carry_out(settings, dry_run, not no_report)
