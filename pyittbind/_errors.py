"""The root of the package's own exceptions."""


class Error(Exception):
    """An expected failure. Its message is one line that names the cause and any remedy."""
