"""The statistics of a study, as functions of arrays and frames.

Does it decode: `scoring`. At what scale: `bands`. With which patterns: `selection`. Does the graph
matter: `smoothness`. The exact tests of the first three are in `permutation`.
"""
