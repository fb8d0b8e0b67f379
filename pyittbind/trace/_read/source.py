"""The selected part of some recordings, as batches: what reports and exports are made from."""

import collections
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pyittbind.trace._layouts import TIME_LIMIT, Depth, Kind
from pyittbind.trace._recording import Recording
from pyittbind.trace._scan import Batch, Scan
from pyittbind.trace._selection import Selection

# Gets the bytes read so far in one pass, and those of the whole trace.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Survey:
    """What only a whole pass can tell. It also leaves thread names and cuts in the recording."""

    first_ns: int | None
    has_relations: bool


@dataclass(frozen=True)
class Source:
    recordings: list[Recording]
    skipped: list[str]
    selection: Selection = field(default_factory=Selection)
    progress: Progress | None = None
    surveys: dict[Recording, Survey] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(recording.size for recording in self.recordings)

    def batches(self, *, depth: Depth = Depth.TASKS) -> Iterator[Batch]:
        if self.selection.cuts:
            self.survey()
        for recording, *sizes in self._with_sizes():
            yield from self._told(self.batches_of(recording, depth=depth), *sizes)

    def batches_of(self, recording: Recording, *, depth: Depth = Depth.TASKS) -> Iterator[Batch]:
        for window in self.selection.windows(recording.cuts):
            yield from Scan(recording, self.selection, window, depth=depth).batches()

    def survey(self) -> list[Survey]:
        for recording, *sizes in self._with_sizes():
            if recording not in self.surveys:
                scan, has_relations = Scan(recording, depth=Depth.SKIM), False
                for batch in self._told(scan.batches(), *sizes):
                    has_relations |= bool((batch.records["kind"] == Kind.RELATION).any())
                first = scan.status.first
                self.surveys[recording] = Survey(
                    first if first < TIME_LIMIT else None, has_relations
                )
        return [self.surveys[recording] for recording in self.recordings]

    def first_ns(self) -> int:
        return min((one.first_ns for one in self.survey() if one.first_ns is not None), default=0)

    def warnings(self) -> list[str]:
        for recording, *sizes in self._with_sizes():
            if recording.status is None:
                collections.deque(self._told(Scan(recording).batches(), *sizes), maxlen=0)
        # Many ranks tend to have the same trouble.
        affected: dict[str, list[Recording]] = {}
        for recording in self.recordings:
            for message in recording.warnings():
                affected.setdefault(message, []).append(recording)
        return self.skipped + [f"{_names(whom)}: {message}" for message, whom in affected.items()]

    def _told(self, batches: Iterator[Batch], size_before: int, size: int) -> Iterator[Batch]:
        for batch in batches:
            if self.progress:
                self.progress(min(size_before + batch.scan.status.bytes_read, size), size)
            yield batch

    def _with_sizes(self) -> Iterator[tuple[Recording, int, int]]:
        before = itertools.accumulate((one.size for one in self.recordings), initial=0)
        return zip(self.recordings, before, itertools.repeat(self.size), strict=False)


def _names(recordings: list[Recording]) -> str:
    first = recordings[0].process.path.rpartition("/")[2]
    return first if len(recordings) == 1 else f"{first} and {len(recordings) - 1} more"
