"""Finding a collector and binding to it, the optional accelerator, and `status()`."""
