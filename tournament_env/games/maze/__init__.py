"""The third task."""
