"""The folder that goes on PYTHONPATH, so that each Python process runs our `sitecustomize`."""

import os

FOLDER = os.path.dirname(os.path.abspath(__file__))


def put_before(python_path: str) -> str:
    return os.pathsep.join(filter(None, [FOLDER, python_path]))
