"""Recipes, the one training loop, and the one choice of model and K."""
