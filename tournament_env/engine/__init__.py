"""Compiled loops over an array of game records, their observations, and the task registry."""
