"""Shows a trace in Perfetto's UI, for the command `view` and for `Trace.view()`."""
