"""From a connectome to a graph and its Fourier basis."""

from eigendecode.graph.brain_graph import BrainGraph

__all__ = ["BrainGraph"]
