"""The hook that tells PyInstaller what a frozen program needs of this package."""

import os


def hook_folders() -> list[str]:
    """PyInstaller calls this, by way of an entry point in pyproject.toml."""
    return [os.path.dirname(__file__)]
