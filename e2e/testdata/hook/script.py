"""Runs the scenarios named as arguments in one process, because Inspect is slow to start.

Each has the folders NAME/logs and NAME/receipts, and prints "== NAME" on standard error first.
"""

import asyncio
import contextlib
import fcntl
import hashlib
import os
import signal
import sys
from pathlib import Path

import inspect_ai
import psutil
import tasks
from inspect_ai.hooks import Hooks, hooks

with contextlib.suppress(AttributeError, PermissionError):
    os.setpgrp()  # so that an interrupt stays within this test


@hooks(name="own", description="A script's own hook, registered before any other")
class Own(Hooks):
    pass


if "IMPORT_THE_HOOK" in os.environ:
    import inspect_receipts_hook  # noqa: F401


def run(*task_list, expect="success", **options):
    task_list = [task() if callable(task) else task for task in task_list]
    logs = inspect_ai.eval(task_list, model="mockllm/model", display="none", **options)
    assert expect is None or logs[-1].status == expect, logs[-1].error


def during(before):
    tasks.BEFORE["custom"] = before
    return tasks.sums("custom")


def plain():
    run(tasks.first)


def off():
    del os.environ["INSPECT_RECEIPTS"]
    plain()


def no_key():
    del os.environ["INSPECT_RECEIPTS_KEY"]
    plain()


def bad_key():
    async def announce():
        print("the task is running", file=sys.stderr)

    os.environ["INSPECT_RECEIPTS_KEY"] = "absent.key"
    run(during(announce), tasks.second)


def wrong_pin():
    os.environ.update(INSPECT_RECEIPTS_KEY=os.environ["HSM_KEY"], INSPECT_RECEIPTS_PIN="not-the-pin")
    run(tasks.first, tasks.second)
    plain()


def failing():
    run(tasks.first, tasks.failing, expect="error", max_tasks=1)


def raising():
    with contextlib.suppress(Exception):
        run(tasks.failing, debug_errors=True)


def broken_source():
    """The run raises after one task has ended."""

    class Source(inspect_ai.TaskSource):
        def initial_tasks(self):
            return [tasks.first()]

        async def next_tasks(self):
            raise KeyError("a secret")

    with contextlib.suppress(KeyError):
        inspect_ai.eval(Source(), model="mockllm/model", display="none")


def interrupted():
    with contextlib.suppress(KeyboardInterrupt):
        run(tasks.first, tasks.interrupted, expect=None, max_tasks=1, log_dir=f"{name}/elsewhere")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.rename(f"{name}/elsewhere", f"{name}/logs")


def killed():
    async def kill_the_signer():
        (signer,) = (child for child in psutil.Process().children() if "hook" in child.cmdline())
        signer.kill()

    run(tasks.first, during(kill_the_signer), max_tasks=1)


def slow_store():
    """One task's receipt waits for a lock, which only the event loop will release."""

    async def hold_the_ledger():
        key = hashlib.sha256(b"ledger:main").hexdigest()
        lock = Path(name, "receipts", ".index", "locks", key[:2]).open("w")  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_EX)
        asyncio.get_running_loop().call_later(2, lock.close)

    os.environ["INSPECT_RECEIPTS_LEDGER"] = "main"
    run(during(hold_the_ledger))


for name in sys.argv[1:]:
    print("==", name, file=sys.stderr, flush=True)
    saved = dict(os.environ)
    os.environ.update(
        INSPECT_LOG_DIR=f"{name}/logs", INSPECT_RECEIPTS_DIR=saved.get("STORE", f"{name}/receipts")
    )
    globals()[name]()
    assert not [child for child in psutil.Process().children() if "hook" in child.cmdline()]
    os.environ.clear()
    os.environ.update(saved)
