"""Small requests that arrive together are valued together, which costs little more than one of them."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any

from lotwise.core.errors import LotwiseError

Rows = list[Any]
Request = tuple[Hashable, Rows, asyncio.Future[Rows]]


class Batcher:
    """`work` gives a row for each row, and none depends on another."""

    def __init__(self, work: Callable[[Any, Rows], Rows]) -> None:
        self.work = work
        self.waiting: list[Request] = []
        self.draining: asyncio.Task[None] | None = None

    async def __call__(self, settings: Hashable, rows: Rows) -> Rows:
        answer: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        self.waiting.append((settings, rows, answer))
        if self.draining is None or self.draining.done():
            self.draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self.waiting:
            settings = self.waiting[0][0]
            batch = [request for request in self.waiting if request[0] == settings]
            self.waiting = [request for request in self.waiting if request[0] != settings]
            await self._answer(batch)

    async def _answer(self, batch: list[Request]) -> None:
        try:
            found = iter(
                await asyncio.to_thread(self.work, batch[0][0], [row for _, rows, _ in batch for row in rows])
            )
        except Exception as error:
            # One request's mistake must not fail, or be shown to, the others.
            is_shared = isinstance(error, LotwiseError) and len(batch) > 1
            for request in batch:
                if is_shared:
                    await self._answer([request])
                elif not request[2].done():
                    request[2].set_exception(error)
            return
        for _, rows, answer in batch:
            own = [next(found) for _ in rows]
            if not answer.done():
                answer.set_result(own)
