"""Every client in one process. The arguments are the libraries built from the C and C++ ones."""

import ctypes
import sys

import convolution
import data_loader
import inference
import with_ittapi
import with_pyitt

import pyittbind as itt

for client in (data_loader, convolution, inference, with_pyitt, with_ittapi):
    client.work()
for library in sys.argv[1:]:
    with itt.task("native"):
        assert ctypes.CDLL(library).work() == 0
