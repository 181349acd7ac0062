"""Tasks for the hook's tests. None needs a network."""

import asyncio
import os
import signal

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import solver


@solver
def answer(before=None):
    async def solve(state, generate):
        if before:
            await BEFORE[before]()
        output = ModelOutput.from_content("mockllm/model", "4")
        output.usage = ModelUsage(
            input_tokens=9, output_tokens=1, total_tokens=10
        )  # or a tokenizer is fetched
        model = get_model("mockllm/model", custom_outputs=[output], memoize=False)
        state.output = await model.generate(state.messages)
        return state

    return solve


async def fail():
    raise RuntimeError("the solver broke")


async def fail_once():
    if not os.path.exists("failed-once"):
        os.mkdir("failed-once")
        await fail()


async def interrupt():
    os.killpg(0, signal.SIGINT)  # as a terminal does, to the whole group
    await asyncio.sleep(60)


BEFORE = {"fail": fail, "fail_once": fail_once, "interrupt": interrupt, "wait": lambda: asyncio.sleep(2)}


def sums(before=None):
    return Task(dataset=[Sample("What is 3 + 1?", target="4")], solver=answer(before), scorer=match())


@task
def first():
    return sums()


@task
def second():
    return sums()


@task
def failing():
    return sums("fail")


@task
def flaky():
    return sums("fail_once")


@task
def slow():
    return sums("wait")


@task
def interrupted():
    return sums("interrupt")
