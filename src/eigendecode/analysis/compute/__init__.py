"""The work of an analysis as jobs: what each does and costs, and where it runs."""
