"""A service whose 4 ms query is sometimes slow, because another request blocks the event loop."""

import asyncio
import time

import pyittbind as itt


def render_pdf() -> None:
    time.sleep(0.325)  # Stands for a library that knows nothing of asyncio.


@itt.task
async def query(user: int) -> None:
    itt.annotate(user=user)
    await asyncio.sleep(0.004)


@itt.task
async def invoice() -> None:
    await asyncio.sleep(0)
    render_pdf()


async def main() -> None:
    for user in range(100):
        others = [invoice()] if user == 42 else []
        await asyncio.gather(query(user), *others)


asyncio.run(main())
