"""A study's tables, graphs and models, in memory or as a results folder."""
