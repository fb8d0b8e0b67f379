"""Runs programs under the real Nsight Systems, and reads its SQLite export."""

import contextlib
import json
import sqlite3
from collections import defaultdict
from typing import NamedTuple

from harness import need_nsys, run

_KINDS = {34: "mark", 39: "thread", 59: "nested", 60: "started"}
_EVENTS = """
    SELECT eventType, domainId, coalesce(text, value), start, end, globalTid, jsonText
    FROM NVTX_EVENTS LEFT JOIN StringIds ON textId = id ORDER BY start
"""


class Event(NamedTuple):
    kind: str
    domain: str
    name: str
    start: int
    end: int | None
    pid: int
    tid: int
    args: dict

    def holds(self, other):
        return self.start <= other.start and (other.end or other.start) <= self.end


class Report:
    def __init__(self, *command, cwd, env=None):
        nsys = need_nsys()
        light = ["-t", "nvtx", "--sample=none", "--cpuctxsw=none", "--resolve-symbols=false"]
        self.result = run([nsys, "profile", *light, "-o", "report", *command], cwd=cwd, env=env)
        run([nsys, "export", "-t", "sqlite", "--include-json=true", "report.nsys-rep"], cwd=cwd)
        with contextlib.closing(sqlite3.connect(cwd / "report.sqlite")) as database:
            rows = database.execute(_EVENTS).fetchall()
            self.counters = _counters(database)
        # Each process numbers its own domains. An event of type 75 creates one.
        domains = {(row[5] >> 24, row[1]): row[2] for row in rows if row[0] == 75}
        self.events = [
            Event(
                *(_KINDS[kind], domains.get((thread >> 24, domain), ""), name, start, end),
                *(thread >> 24 & 0xFFFFFF, thread & 0xFFFFFF, json.loads(args or "{}")),
            )
            for kind, domain, name, start, end, thread, args in rows
            if kind in _KINDS
        ]

    def named(self, name):
        return [event for event in self.events if event.name == name]

    def only(self, name):
        (event,) = self.named(name)
        return event


def _counters(database):
    counters = defaultdict(list)
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'GENERIC_EVENTS'").fetchone():
        for (data,) in database.execute("SELECT data FROM GENERIC_EVENTS ORDER BY timestamp"):
            for name, value in json.loads(data).items():
                counters[name].append(float(value))
    return counters
