"""Simulated subjects, the published benchmark and NeuroVault collections."""
