"""Recording from inside a process: `record()`, `subscribe()`, settings and output folders."""
