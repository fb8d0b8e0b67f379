"""Lists what the package opens by path or imports by name, which PyInstaller cannot see."""

from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules

from pyittbind import _paths
from pyittbind._attach import _loader
from pyittbind._auto import _site

_LIBRARIES = Path(_paths.built("lib"))

binaries = [
    (str(file), str("pyittbind/lib" / file.parent.relative_to(_LIBRARIES)))
    for file in _LIBRARIES.rglob("*.so*")
]
# A Python that the frozen program starts imports `sitecustomize` from this folder.
datas = [(str(file), "pyittbind/_auto/_site") for file in Path(_site.FOLDER).glob("*.py")]
hiddenimports = collect_submodules("pyittbind.trace")
if wheel := _loader.find_in_wheels():
    hiddenimports.append(f"{wheel.route}.native")
# The package uses these only after the program has imported them, and they would add gigabytes.
excludedimports = ["IPython", "torch"]
