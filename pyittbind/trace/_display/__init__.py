"""Shows reports and comparisons as tables, in a terminal or a notebook."""
