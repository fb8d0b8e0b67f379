"""Makes a recording's calls stand on their own, for a pack.

Each format has its own way of defining names, and leaves functions as addresses. In a pack, every
name is defined in one way, just before its first use. A name that nothing uses is left out.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, columns, looked_up
from pyittbind.trace._read.keys import NumberKeys, TextKeys
from pyittbind.trace._read.layouts import RecordKind
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.stacks import Function

_WITH_STACKS = (RecordKind.TASK_BEGIN, RecordKind.SPAN_BEGIN, RecordKind.COUNTER)
# A record as the values of some of its fields, and its data.
_Definition = tuple[int, int, int, int, int, int, bytes]
_DEFINITION_FIELDS = ("kind", "index", "name", "value", "type", "count")


class _Texts:
    """Numbers the names or the domains from 1, and adds a definition for each new one."""

    def __init__(
        self,
        kind: int,
        look_up: Callable[[Array], list[str]],
        definitions: list[_Definition],
        functions: Mapping[int, Function],
    ) -> None:
        self._kind, self._look_up, self._definitions = kind, look_up, definitions
        self._functions = functions
        self._texts = TextKeys()
        self._handles, self._numbers = NumberKeys(), Column()
        # The handle 0 means that there is none, and keeps its number.
        self._numbers.extend(self._handles.add(np.zeros(1, np.uint64)))

    def of_texts(self, texts: list[str]) -> Array:
        known, encoded = len(self._texts), [one.encode() for one in texts]
        numbers = self._texts.add(encoded) + 1
        for number, content in zip(numbers.tolist(), encoded, strict=True):
            if number > known:
                known = number
                self._definitions.append((self._kind, number, 0, 0, 0, 0, content))
        return numbers

    def of_text(self, text: str) -> int:
        return int(self.of_texts([text])[0])

    def of_handles(self, handles: Array) -> Array:
        """Translates the numbers that the recording has for them."""
        known, positions = len(self._handles), self._handles.add(handles)
        if len(self._handles) > known:
            distinct, first = np.unique(positions, return_index=True)
            new = handles[first[distinct >= known]]
            is_plain = np.array([handle not in self._functions for handle in new.tolist()])
            numbers = np.empty(len(new), np.int64)
            numbers[is_plain] = self.of_texts(self._look_up(new[is_plain]))
            numbers[~is_plain] = list(
                map(self._of_function, looked_up(self._functions, new[~is_plain]))
            )
            self._numbers.extend(numbers)
        translated: Array = self._numbers.values[positions]
        return translated

    def _of_function(self, function: Function) -> int:
        name, file, line, is_library = function
        file_number, known = self.of_text(file), len(self._texts)
        # No text has this key, since it is not UTF-8.
        number = int(self._texts.add([b"\xff" + ascii(function).encode()])[0]) + 1
        if number > known:
            self._definitions.append(
                (self._kind, number, file_number, line, is_library, 0, name.encode())
            )
        return number


class Renamer:
    """Is called with each batch of one scan. Returns the calls for a pack, and their data."""

    def __init__(self, recording: ProcessRecording) -> None:
        self._recording = recording
        self._definitions: list[_Definition] = []
        self._names = _Texts(
            RecordKind.NAME, _names_in(recording), self._definitions, recording.stacks.functions
        )
        self._domains = _Texts(RecordKind.DOMAIN, _domains_in(recording), self._definitions, {})
        self._tracks, self._paths = {0}, {0}
        self._stacks = {0: 0}

    def __call__(self, batch: Batch) -> tuple[Array, bytes]:
        kinds = batch.calls["kind"].copy()
        stays = (kinds >= RecordKind.TASK_BEGIN) | (kinds == RecordKind.THREAD_NAME)
        stays |= kinds == RecordKind.CUT
        calls, kinds = (batch.calls.copy() if stays.all() else batch.calls[stays]), kinds[stays]
        data = bytearray(batch.data)
        present = set(np.flatnonzero(np.bincount(kinds)).tolist())

        # A sync object's two names are translated together, since SEA stores them as one.
        is_sync = kinds == RecordKind.SYNC
        names = self._names.of_handles(np.where(is_sync, 0, calls["name"]).astype(np.uint64))
        if RecordKind.SYNC in present:
            names[is_sync], calls["value"][is_sync] = self._sync_names(calls[is_sync])
        calls["name"] = names
        calls["domain"] = self._domains.of_handles(calls["domain"])
        self._name_functions(calls, kinds)
        self._name_stacks(batch, calls, kinds, data)
        if calls["track"].any():
            self._define_tracks(set(calls["track"].tolist()))
        if RecordKind.HEAP in present:
            self._define_paths(set(calls["index"][kinds == RecordKind.HEAP].tolist()))
        if RecordKind.SAMPLE in present:
            is_sample = kinds == RecordKind.SAMPLE
            stacks = list(map(self._number_stack, calls["index"][is_sample].tolist()))
            calls["index"][is_sample] = np.array(stacks, np.uint64)
        if RecordKind.CUT in present:
            self._name_cuts(calls, kinds, data)
        if self._definitions:
            calls = np.concatenate([self._take_definitions(calls["time"][0], data), calls])
        return calls, bytes(data)

    def _sync_names(self, calls: Array) -> tuple[Array, Array]:
        pairs = list(columns(calls, "name value"))
        numbers = {
            pair: self._names.of_texts(list(self._recording.sync_names(*pair))).tolist()
            for pair in dict.fromkeys(pairs)
            if any(pair)
        }
        names, types = np.array([numbers.get(pair, pair) for pair in pairs], np.int64).T
        return names, types

    def _name_functions(self, calls: Array, kinds: Array) -> None:
        rows = np.flatnonzero((kinds <= RecordKind.SPAN_END) & (calls["address"] != 0))
        if not len(rows):
            return
        is_lost = calls["flags"][rows] & layouts.BEGIN_LOST != 0
        unnamed = rows[(calls["name"][rows] == 0) & ~is_lost]
        addresses, positions = np.unique(calls["address"][unnamed], return_inverse=True)
        calls["name"][unnamed] = self._functions(addresses.tolist())[positions]
        calls["address"][rows] = 0

    def _functions(self, addresses: list[int]) -> Array:
        symbols = self._recording.symbols
        symbols.look_up(addresses)
        return self._names.of_texts(list(map(symbols.function, addresses)))

    def _name_stacks(self, batch: Batch, calls: Array, kinds: Array, data: bytearray) -> None:
        rows = np.flatnonzero(calls["length"])
        rows = rows[np.isin(kinds[rows], _WITH_STACKS)]
        if not len(rows):
            return
        stacks = fields.stacks(batch, calls[rows])
        places = {
            stack: _append(data, self._names.of_texts(list(stack)).tobytes())
            for stack in dict.fromkeys(stacks)
        }
        calls["data"][rows], calls["length"][rows] = zip(*map(places.get, stacks), strict=True)

    def _name_cuts(self, calls: Array, kinds: Array, data: bytearray) -> None:
        recording = self._recording
        for row in np.flatnonzero(kinds == RecordKind.CUT).tolist():
            time = min(max(calls["shown"].item(row), -layouts.TIME_LIMIT), layouts.TIME_LIMIT)
            name = recording.cuts[time + recording.offset]
            calls["data"][row], calls["length"][row] = _append(data, name.encode())

    def _define_tracks(self, numbers: set[int]) -> None:
        for number in sorted(numbers - self._tracks):
            if track := self._recording.tracks[number]:
                group = 0 if track.group is None else self._names.of_text(track.group)
                name = self._names.of_text(track.name)
                self._definitions.append((RecordKind.TRACK, number, name, group, 0, 0, b""))
        self._tracks |= numbers

    def _define_paths(self, indexes: set[int]) -> None:
        known, new = self._recording.memory_paths, {}
        for index in indexes:
            while index not in self._paths and index in known:
                self._paths.add(index)
                new[index] = known[index]
                index = known[index].parent
        self._recording.symbols.look_up(path.address for path in new.values() if path.address)
        for index, (parent, handle, address) in sorted(new.items()):
            if address:
                [name] = self._functions([address])
            else:
                [name] = self._names.of_handles(np.array([handle], np.uint64))
            self._definitions.append((RecordKind.PATH, index, int(name), parent, 0, 0, b""))

    def _number_stack(self, stack: int) -> int:
        """Replaces its hash by a number that counts up, which compresses far better."""
        nodes, new, outer = self._recording.stacks.nodes, [], stack
        while outer not in self._stacks:
            self._stacks[outer] = layouts.HASHED_INDEX | len(self._stacks)
            if outer in nodes:
                new.append(outer)
                outer = nodes[outer][0]
        handles = np.array([nodes[one][1] for one in new], np.uint64)
        for one, name in zip(new, self._names.of_handles(handles).tolist(), strict=True):
            parent, line = self._stacks[nodes[one][0]], nodes[one][2]
            self._definitions.append(
                (RecordKind.PATH, self._stacks[one], name, parent, 0, line, b"")
            )
        return self._stacks[stack]

    def _take_definitions(self, time: Any, data: bytearray) -> Array:
        *values, contents = zip(*self._definitions, strict=True)
        self._definitions.clear()
        rows = np.zeros(len(contents), layouts.RECORD)
        rows["time"] = rows["shown"] = time
        for field, column in zip(_DEFINITION_FIELDS, values, strict=True):
            rows[field] = np.array(column, layouts.RECORD[field])
        rows["data"], rows["length"] = zip(*(_append(data, one) for one in contents), strict=True)
        return rows


def _names_in(recording: ProcessRecording) -> Callable[[Array], list[str]]:
    def look_up(handles: Array) -> list[str]:
        recording.load_names(handles)
        return [recording.names[handle] for handle in handles.tolist()]

    return look_up


def _domains_in(recording: ProcessRecording) -> Callable[[Array], list[str]]:
    return lambda handles: [recording.domains[handle] for handle in handles.tolist()]


def _append(data: bytearray, content: bytes) -> tuple[int, int]:
    """Returns where the content now starts in `data`, and its length."""
    data += content
    return len(data) - len(content), len(content)
