"""The default recipe's models, in closed form on NumPy and SciPy."""
