"""The scikit-learn estimator, how it is fitted, and its file."""
