"""Figures and the HTML page, from a results folder alone."""
