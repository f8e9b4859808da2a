"""The command line: arguments in, messages out."""

import atexit
import gc
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from eigendecode import __version__
from eigendecode.cli.console import show_error, showing_messages
from eigendecode.errors import InputError, TrainingError
from eigendecode.machine import keep_freed_memory

COMMANDS = {
    "demo": "Decode simulated subjects, offline, and show what pruning finds.",
    "decode": "Decode labelled maps in held-out subjects and write a report.",
    "predict": "Label new maps with a saved model.",
    "parcellate": "Average brain images within the regions of an atlas.",
    "graph": "Build a group connectome and describe its graph.",
    "fetch": "Download the published data or a NeuroVault collection.",
    "run": "Run or resume the study in a TOML file.",
    "reproduce": "Rerun the experiments of El Ouahidi et al. (2022).",
    "report": "Rebuild the report of a results folder.",
}

app = App(
    name="eigendecode",
    help="Decode fMRI activation maps in the Fourier basis of a brain graph.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), consume_multiple=True),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"eigendecode.cli.{name}:{name}", name=name, help=summary, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. Bad input ends in a short message and a non-zero exit."""
    if arguments is None:  # the process is ours: skip needless collections at import and exit
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        keep_freed_memory()
    try:
        with showing_messages():
            app(arguments)
    except BrokenPipeError:
        sys.exit(141)  # the reader, such as `head`, has what it wanted
    except (InputError, TrainingError, OSError) as error:
        show_error(str(error))
        sys.exit(1)
    except MemoryError:
        show_error("Out of memory. Use fewer maps, regions or jobs, or ask for more memory.")
        sys.exit(1)
    except KeyboardInterrupt:
        show_error("Interrupted. Finished work is kept: run the same command to go on.")
        sys.exit(130)
