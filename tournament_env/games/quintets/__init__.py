"""The second task."""
