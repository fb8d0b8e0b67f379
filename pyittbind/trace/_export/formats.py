"""Lists the export formats, and writes a file in one of them."""

import contextlib
import gzip
import io
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from pyittbind._errors import Error
from pyittbind.trace._export import parquet, stacks, timeline_files
from pyittbind.trace._read.source import Source

_Write = Callable[[Source, IO[bytes]], None]
# These name an open descriptor, which the shell may have opened on a file, to append to it.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    write: _Write


def _gzipped(write: _Write) -> _Write:
    def write_gzipped(source: Source, file: IO[bytes]) -> None:
        compressed = gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)
        with io.BufferedWriter(compressed) as buffered:
            write(source, buffered)

    return write_gzipped


# A file gets the first format that has its suffix, so a longer suffix must come before its ending.
FORMATS = {
    "perfetto": Format((".pftrace", ".perfetto-trace"), timeline_files.write_perfetto),
    "perfetto-gzip": Format(
        (".pftrace.gz", ".perfetto-trace.gz"), _gzipped(timeline_files.write_perfetto)
    ),
    "speedscope": Format((".speedscope.json",), stacks.write_speedscope),
    "chrome": Format((".json",), timeline_files.write_chrome),
    "chrome-gzip": Format((".json.gz",), _gzipped(timeline_files.write_chrome)),
    "folded-tasks": Format((".tasks.folded",), stacks.write_folded_tasks),
    "folded": Format((".folded", ".collapsed"), stacks.write_folded),
    "parquet": Format((".parquet",), parquet.write),
}


def export(source: Source, path: Path, format_name: str | None) -> None:
    write_file(source, path, _format(path, format_name).write)


def write_file(source: Source, path: Path, write: _Write) -> None:
    if path.exists() and any(_is_part_of(path, one.process.path) for one in source.recordings):
        raise Error(f"{path} is the recording itself; choose another name")
    try:
        with _whole_or_nothing(path) as file:
            write(source, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def _is_part_of(path: Path, recording: str) -> bool:
    if os.path.isdir(recording):
        return path.suffix == ".sea" and Path(recording).resolve() in path.resolve().parents
    # A running ring may remove the recording's file at any moment.
    with contextlib.suppress(FileNotFoundError):
        return path.samefile(recording)
    return False


def _format(path: Path, name: str | None) -> Format:
    if name in FORMATS:
        return FORMATS[name]
    if name is not None:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {name!r}")
    for one in FORMATS.values():
        if path.name.lower().endswith(one.suffixes):
            return one
    suffixes = ", ".join(one.suffixes[0] for one in FORMATS.values())
    raise Error(f"cannot tell the format of {path}; end its name in one of {suffixes}")


@contextlib.contextmanager
def _whole_or_nothing(path: Path) -> Iterator[IO[bytes]]:
    """Writes to a temporary file, which takes the place of `path` only if all goes well."""
    if str(path).startswith(_DESCRIPTORS) or (path.exists() and not path.is_file()):
        # Write straight into a pipe or a device, which must not be replaced by a file.
        with path.open("ab") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".pyittbind-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
