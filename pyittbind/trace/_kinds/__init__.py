"""A module for each kind of event, which decodes it, totals it, tabulates it and draws it."""
