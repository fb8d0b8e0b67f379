"""Finds the files of a trace and reads them, through the native library, in batches."""
