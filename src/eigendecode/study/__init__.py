"""A study is a table of fits: expand it, run it, store it and summarise it."""
