"""Measures pyittbind beside its peers: python -m benchmarks --help."""
