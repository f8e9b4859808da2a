"""Files to arrays and frames, and back."""
