"""From checked maps to `Results`: `procedure.analyse`, and `arrays.decode` for Python users."""
