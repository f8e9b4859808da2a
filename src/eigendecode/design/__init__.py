"""Who and what the rows are: subjects, groups, labels and folds, and what may be permuted."""
