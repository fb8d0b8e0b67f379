"""Builds the C side of the omnitrace tests, each file once and only when it is wanted."""

import functools
import textwrap
from pathlib import Path

import harness
from pyittbind import _paths
from pyittbind.omnitrace import _files

HERE = Path(__file__).parent
INCLUDE = _paths.built("include")

# A kind is a generation's letter, which stands for AMD's copy, or one of our libraries.
OURS = {"omnitrace-user-0": "A", "omnitrace-user": "D", "rocprof-sys-user": "E"}
AMD = {
    "A": "libomnitrace-user.so.0",
    "B": "libomnitrace-user.so.1.7",
    "C": "libomnitrace-user.so.1.7",
    "D": "libomnitrace-user.so.1.11",
    "E": "librocprof-sys-user.so.1",
}

# What client.c attaches to an annotated call.
ANNOTATIONS = {
    "string": "text",
    "size": 1,
    "i64": -(2**63),
    "u64": 2**64 - 1,
    "f64": 0.1,
    "pointer": 4096,
    "i32": -32,
    "u32": 2**32 - 1,
    "f32": 0.5,
    "i16": -16,
    "u16": 2**16 - 1,
}


def generation_flag(kind):
    return f"-DGENERATION='{OURS.get(kind, kind)}'"


def linking(library, include=INCLUDE):
    return [f"-I{include}", library, f"-Wl,-rpath,{Path(library).parent}"]


class Libraries:
    def __init__(self, folder):
        self._folder = folder
        self._build = functools.cache(self._compile)

    def _compile(self, source, output, *flags):
        path = self._folder / output
        path.parent.mkdir(parents=True, exist_ok=True)
        return str(harness.compile_native(HERE / source, path, *flags))

    def _shared(self, source, output, *flags):
        soname = f"-Wl,-soname,{Path(output).name}"
        return self._build(source, output, "-shared", "-fPIC", soname, *flags)

    def user(self, kind):
        if kind in OURS:
            return _files.user_libraries()[kind]
        return self._shared("stand_in.c", f"{kind}/{AMD[kind]}", generation_flag(kind))

    def client(self, kind):
        flags = (generation_flag(kind), *linking(self.user(kind)))
        return self._shared("client.c", f"libclient-{kind}.so", *flags)

    def program(self, kind):
        flags = (generation_flag(kind), *linking(self.user(kind)))
        return self._build("client.c", f"client-{kind}", *flags)

    def linked_to_name(self, soname, *flags):
        """client.c, linked to a library with this SONAME, and with no path to find that by."""
        library = self._shared("stand_in.c", f"named/{soname}", generation_flag("D"))
        output = f"client-of-{soname}{''.join(flags)}"
        return self._build("client.c", output, generation_flag("D"), *flags, *linking(library)[:2])

    def roctx(self, file="librocprofiler-sdk-roctx.so.1"):
        """It lies in `lib` of a folder that can stand for ROCM_PATH."""
        return self._shared("roctx_stand_in.c", f"rocm-{file}/lib/{file}")

    def foreign_collector(self):
        return self._shared("../api/foreign_collector.c", "libforeign.so")

    def python(self, source, cwd, kind="omnitrace-user", env=None, quiet=True, **options):
        """Runs a script in which `client` is client.c, and `play(script)` gives its results."""
        preamble = f"""
            import ctypes, os, sys, threading, time
            import pyittbind as itt
            from pyittbind import omnitrace
            client = ctypes.CDLL({self.client(kind)!r})
            client.play.restype = ctypes.c_char_p
            def play(script): return client.play(os.fsencode(script)).decode()
        """
        script = textwrap.dedent(preamble) + textwrap.dedent(source)
        env = {"PYTHONUNBUFFERED": 1} | (env or {})
        result = harness.run_python(script, cwd=cwd, env=env, timeout=60, **options)
        assert not (quiet and result.stderr), result.stderr
        return result
