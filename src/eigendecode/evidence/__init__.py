"""The statistics of a study, as functions of arrays and frames."""
