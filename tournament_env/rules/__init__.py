"""The rules: for each game, a state record and plain functions that numba compiles."""
