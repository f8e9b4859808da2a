"""Faults in a study's maps, names and columns that would pass for a result."""
