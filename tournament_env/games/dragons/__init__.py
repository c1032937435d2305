"""The first task."""
