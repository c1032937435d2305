"""Batches of games in progress. No code above this folder reads or writes a raw record."""
