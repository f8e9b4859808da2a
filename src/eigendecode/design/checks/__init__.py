"""Faults in a study's maps and columns that would pass for a result."""
