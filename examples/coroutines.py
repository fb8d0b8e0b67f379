"""Times coroutines and an async generator that run at once. Each gets its own duration."""

import asyncio
from collections.abc import AsyncIterator

import pyittbind as itt


@itt.task
async def fetch(page: int) -> int:
    itt.annotate(page=page)
    with itt.task("connect"):
        await asyncio.sleep(0.002)
    await asyncio.sleep(0.005 * page)
    return page


@itt.task
async def pages() -> AsyncIterator[int]:
    for finished in asyncio.as_completed([fetch(page) for page in (3, 1, 2)]):
        yield await finished


async def main() -> None:
    async for page in pages():
        itt.marker(f"page {page}")


asyncio.run(main())
