"""Does it decode? Held-out scores with their intervals, beside those of the rivals."""
