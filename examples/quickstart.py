"""A small pipeline with a few annotations.

pyittbind run -o trace examples/quickstart.py
"""

import json
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import pyittbind as itt


@itt.task
def load(batch: int) -> list[float]:
    generator = random.Random(batch)
    return [generator.random() for _ in range(20_000)]


@itt.task
def compress(data: bytes) -> int:
    return len(zlib.compress(data))


def main() -> None:
    written = itt.Counter("bytes written")
    with ThreadPoolExecutor(2, thread_name_prefix="writer") as writers:
        for batch in range(5):
            with itt.task("step") as step:
                step.annotate(batch=batch)
                values = load(batch)
                with itt.task("sort"):
                    values.sort()
                with itt.task("encode"):
                    data = json.dumps(values).encode()
            writers.submit(compress, data).add_done_callback(lambda job: written.add(job.result()))
    itt.marker("done")


if __name__ == "__main__":
    main()
