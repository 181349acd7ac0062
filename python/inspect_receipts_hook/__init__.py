"""Leaves a chain of receipts for every Inspect run, when INSPECT_RECEIPTS=1.

Importing this package registers the hook. It only tells the bundled Go program
which logs there are; reading, signing and storing them is that program's work.
"""

import os
from collections.abc import Callable

import anyio
import anyio.to_thread
from inspect_ai.hooks import EvalSetStart, Hooks, RunEnd, RunStart, SampleStart, TaskEnd, TaskStart, hooks
from inspect_ai.log._samples import sample_active

from ._messages import show_on_screen
from ._run import Run


@hooks(name="receipts", description="Signed, chained receipts for each task and run")
class ReceiptHooks(Hooks):
    def __init__(self) -> None:
        # The limiter queues a run's work, so that waiting tasks hold none of Inspect's threads.
        self._runs: dict[str, tuple[Run, anyio.CapacityLimiter]] = {}
        self._eval_set_folders: dict[str | None, str] = {}

    def enabled(self) -> bool:
        return os.environ.get("INSPECT_RECEIPTS", "").strip() == "1"

    async def on_eval_set_start(self, data: EvalSetStart) -> None:
        self._eval_set_folders[data.eval_set_id] = data.log_dir

    async def on_run_start(self, data: RunStart) -> None:
        await self._run(data.run_id, data.eval_set_id)

    async def on_task_start(self, data: TaskStart) -> None:
        run = await self._run(data.run_id, data.eval_set_id)
        run.expect(data.eval_id, data.spec.task_id)
        while run.notices:
            show_on_screen(run.notices.pop(0))

    async def on_sample_start(self, data: SampleStart) -> None:
        # Older releases of Inspect tell hooks nothing more about a task that is interrupted.
        if (sample := sample_active()) and data.run_id in self._runs:
            self._runs[data.run_id][0].locate(data.eval_id, sample.log_location)

    async def on_task_end(self, data: TaskEnd) -> None:
        run = await self._run(data.run_id, data.eval_set_id)
        run.locate(data.eval_id, data.log.location)
        await self._off_loop(run, lambda: run.record(data.eval_id))

    async def on_run_end(self, data: RunEnd) -> None:
        if data.run_id not in self._runs:  # it failed before it started
            return
        run = self._runs[data.run_id][0]
        for log in data.logs:
            if log.eval.run_id == data.run_id:
                run.expect(log.eval.eval_id, log.eval.task_id)
                run.locate(log.eval.eval_id, log.location)
        try:
            await self._off_loop(run, lambda: run.end(data.exception))
        finally:
            del self._runs[data.run_id]

    async def _run(self, run_id: str, eval_set_id: str | None) -> Run:
        if run_id not in self._runs:
            run = Run(run_id, self._eval_set_folders.get(eval_set_id))
            self._runs[run_id] = run, anyio.CapacityLimiter(1)
            await self._off_loop(run, run.start)
        return self._runs[run_id][0]

    async def _off_loop(self, run: Run, work: Callable[[], object]) -> None:
        with anyio.CancelScope(shield=True):  # an interrupted run needs its receipts too
            await anyio.to_thread.run_sync(work, limiter=self._runs[run.id][1])
