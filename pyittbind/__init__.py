"""ITT and omnitrace annotations for Python, with a collector that records them for Perfetto."""
