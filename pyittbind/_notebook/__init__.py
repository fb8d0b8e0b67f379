"""The `%%pyittbind` magic for IPython and Jupyter."""
