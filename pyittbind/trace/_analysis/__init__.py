"""Sums up a trace into a report, and compares two reports."""
