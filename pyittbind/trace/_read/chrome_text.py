"""Reads a file of Chrome's JSON a slice at a time, and gets past what is not valid JSON.

JSON libraries take whole documents, whose objects need several times the memory of the file. So
the list of events is cut into slices, each a document of its own. A cut is only a guess, but a
slice that a library accepts has ended between two events. Any other is read one event at a time.
"""

import codecs
import gzip
import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

# Slices of about this many bytes stay in the processor's cache.
_SLICE = 128 << 10
_MOST_REPAIRS = 100
# An error this close to the end of the text so far may only mean that a token goes on.
_LONGEST_TOKEN = 32
# Decimal keeps the nanoseconds of a time that counts from 1970, which a float would round.
_DECODER = json.JSONDecoder(parse_float=Decimal, strict=False)
_SEPARATORS = re.compile(r"[\s,:]*")
_LAST_CUT = re.compile(r".*(\})\s*,\s*\{", re.DOTALL)
_NEXT_EVENT = re.compile(r'(?<=\})\s*,\s*\{\s*"(?:ph|name|cat|pid|tid|ts|dur|args)"\s*:')
_EVENTS_KEY = re.compile(r'"traceEvents"\s*:\s*\[')
_NOT_FINITE = re.compile(r"-?(inf|nan)\b")
_CUT_SHORT = "cut short; any later events are missing"
_MALFORMED = "events left out for being malformed: {}"


class NoTraceError(Exception):
    """Says what the file is instead, in words that follow its name."""


class ChromeText:
    """One pass over a file. Call `find_events`, and then `slices`."""

    def __init__(self, file: IO[bytes]) -> None:
        # The keys other than traceEvents. Those that follow the events are added at the end.
        self.facts: dict[str, Any] = {}
        # Each warning has a place for its count.
        self.problems: Counter[str] = Counter()
        self._pieces = self._decoded(file)
        self._text, self._at = "", 0
        self._is_bare = False

    def begins_as_json(self) -> bool:
        return self._peek() in ("{", "[")

    def find_events(self) -> None:
        if not self.begins_as_json():
            cause = "is damaged or cut short" if self.problems else "is empty"
            raise NoTraceError("is not JSON" if self._peek() else cause)
        self._is_bare = self._take() == "["
        try:
            if self._is_bare:
                is_trace = self._peek() == "{" and "ph" in self._parsed()[0]
            else:
                is_trace = self._read_facts() and self._take() == "["
        except EOFError:
            raise NoTraceError("is cut short before its first event") from None
        except ValueError as error:
            if self._is_bare:
                is_trace = bool(_NEXT_EVENT.search(self._text))
            elif is_trace := self._skip_to(_EVENTS_KEY):
                self._at = self._text.index("[", self._at) + 1
                self.problems["the JSON before the events is damaged; the rank may be missing"] = 1
            if not is_trace:
                raise NoTraceError(f"is not valid JSON: {error}") from None
        if not is_trace and "tasks" in self.facts:
            raise NoTraceError("is a saved report, which only `diff` reads")
        if not is_trace:
            raise NoTraceError("is JSON, but no trace: it has no list of traceEvents")

    def slices(
        self, decode: Callable[[str], list[Any]], convert: Callable[[Any], Any]
    ) -> Iterator[list[Any]]:
        """Yields the events. `decode` takes a list as text, and `convert` one decoded event.

        Both raise a ValueError if they cannot.
        """
        while self._peek() not in ("]", ""):
            if len(self._text) - self._at < _SLICE // 2:
                self._read_more()
            cut = _LAST_CUT.match(self._text, self._at)
            end = cut.end(1) if cut else self._at
            try:
                events = decode(f"[{self._text[self._at : end]}]")
            except (ValueError, RecursionError):
                events = []
            if events:
                self._at = end
            yield events or list(self._one_by_one(end if cut else len(self._text), convert))
        if self._take():
            self._read_rest()
        else:
            self.problems[_CUT_SHORT] = 1

    def _one_by_one(self, end: int, convert: Callable[[Any], Any]) -> Iterator[Any]:
        text = self._text
        # Reading more replaces the text, and so ends this slice.
        while self._peek() not in ("]", "") and self._text is text and self._at < end:
            try:
                value = self._value()
            except EOFError:
                self._at = len(self._text)
                return
            except ValueError:
                self.problems[_MALFORMED] += 1
                if not self._skip_to(_NEXT_EVENT):
                    self._at = len(self._text)
                continue
            try:
                yield convert(value)
            except (ValueError, RecursionError):
                self.problems[_MALFORMED] += 1

    def _read_rest(self) -> None:
        try:
            is_whole = self._is_bare or (not self._read_facts() and self._take() == "}")
        except (ValueError, EOFError):
            is_whole = False
        # Looking for more also makes gzip compare its checksum.
        if not is_whole or self._peek():
            self.problems["damaged or cut short after the events read; more may be missing"] = 1

    def _read_facts(self) -> bool:
        """Reads an object's members. Returns whether it stopped at the events, or at the end."""
        while self._peek() != "}":
            key = self._value()
            if key == "traceEvents":
                return True
            self.facts[str(key)] = self._value()
        return False

    def _value(self) -> Any:
        value, self._at, was_repaired = self._parsed()
        if was_repaired:
            self.problems["places that are not valid JSON, and were read as seemed meant: {}"] += 1
        return value

    def _parsed(self) -> tuple[Any, int, bool]:
        """Returns the next value, where it ends, and whether it needed repair."""
        self._peek()
        text, repairs = self._text, 0
        while True:
            try:
                value, end = _DECODER.raw_decode(text, self._at)
                # A number at the very end may go on in the next piece.
                if len(text) - end > _LONGEST_TOKEN or not self._read_more():
                    return value, end - (len(text) - len(self._text)), repairs > 0
            except (RecursionError, ArithmeticError):
                raise ValueError("it is nested too deeply, or has too large a number") from None
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated string")
                may_go_on = is_open or len(text) - error.pos <= _LONGEST_TOKEN
                if not (may_go_on and self._read_more()):
                    if repairs < _MOST_REPAIRS and (repaired := _repaired(text, error)):
                        text, repairs = repaired, repairs + 1
                        continue
                    if is_open or (may_go_on and "}" not in text[error.pos :]):
                        raise EOFError from None
                    raise ValueError(error.msg.removesuffix(" at").lower()) from None
            text, repairs = self._text, 0

    def _peek(self) -> str:
        """Returns the next character that is no separator, or "" at the end."""
        while True:
            self._at = _SEPARATORS.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self) -> str:
        character = self._peek()
        self._at += len(character)
        return character

    def _skip_to(self, pattern: re.Pattern[str]) -> bool:
        while not (found := pattern.search(self._text, self._at + 1)):
            self._at = max(self._at, len(self._text) - _SLICE)
            if not self._read_more():
                return False
        self._at = found.start()
        return True

    def _read_more(self) -> bool:
        """At least doubles the unread text, so that a huge value is parsed only a few times."""
        pieces, size = [], 0
        for piece in self._pieces:
            pieces.append(piece)
            size += len(piece)
            if size >= max(len(self._text) - self._at, _SLICE // 2):
                break
        if size:
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        return size > 0

    def _decoded(self, file: IO[bytes]) -> Iterator[str]:
        is_gzipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        # Unlike `read`, `read1` hands over all that came before an error.
        read = gzip.GzipFile(fileobj=file).read1 if is_gzipped else file.read
        try:
            first = read(_SLICE)
            decoder = codecs.getincrementaldecoder(json.detect_encoding(first))("backslashreplace")
            yield decoder.decode(first)
            while data := read(_SLICE):
                yield decoder.decode(data)
        except EOFError:
            self.problems[_CUT_SHORT] = 1
        except (gzip.BadGzipFile, zlib.error):
            self.problems["its gzip data is damaged; events may be wrong or missing"] = 1


def _repaired(text: str, error: json.JSONDecodeError) -> str | None:
    """Mends one of the mistakes of a writer that prints its values without encoding them."""
    at = error.pos
    if "escape" in error.msg:
        at = text.rfind("\\", 0, at + 1)
        return f"{text[:at]}\\{text[at:]}"
    if error.msg == "Expecting value":
        if word := _NOT_FINITE.match(text, at):
            spelled = "NaN" if word[1] == "nan" else word[0].replace("inf", "Infinity")
            return text[:at] + spelled + text[word.end() :]
        is_missing = text[at : at + 1] in (",", "}") and text[:at].rstrip().endswith(":")
        return f"{text[:at]}null{text[at:]}" if is_missing else None
    # A quote ended a text too early, unless a new line or a colon shows that a comma is missing.
    quote = len(text[:at].rstrip(" ")) - 1
    if "','" in error.msg and text[quote] == '"' and text[at : at + 1] not in ("", ":"):
        return f"{text[:quote]}\\{text[quote:]}"
    return None
