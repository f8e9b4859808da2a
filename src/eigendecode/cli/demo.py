from pathlib import Path

from eigendecode.cli.console import messages
from eigendecode.cli.outcome import carry_out


def demo(*, out: Path = Path("eigendecode-demo")) -> None:
    """Decode simulated subjects, offline, and show which planted frequencies pruning finds.

    Parameters
    ----------
    out
        The results folder. It gets the simulated input files too.
    """
    from eigendecode.study.settings import demo_study

    messages.print("Simulating subjects. Nothing here is real brain data.")
    carry_out(demo_study(out))
