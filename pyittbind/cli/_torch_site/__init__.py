"""The folder that `run --torch` puts on PYTHONPATH."""
