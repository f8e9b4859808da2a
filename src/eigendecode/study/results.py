"""`Results`, beside the `run_study` that returns it."""

from eigendecode.results import Results

__all__ = ["Results"]
