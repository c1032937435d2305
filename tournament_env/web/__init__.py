"""Playing in person: a sitting, and the table in a browser."""
