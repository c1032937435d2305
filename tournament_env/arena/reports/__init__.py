"""Results as tables, plots, pages and rows."""
