"""Formats the current stack of a step, from outside that step."""

import asyncio
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

from deferral.model.errors import ENGINE_MODULE_PREFIXES


def get_task_frames(task: asyncio.Task[Any]) -> list[FrameType]:
    """Return the frames of a suspended task, innermost first."""
    graph = asyncio.capture_call_graph(task)
    return [] if graph is None else [entry.frame for entry in graph.call_stack]


def format_user_stack(frames: Iterable[FrameType]) -> str:
    """`frames` are innermost first. Those of the engine, which called the step, are omitted."""
    user_frames = []
    for frame in frames:
        if frame.f_code.co_qualname == "StepRuntime.await_function":
            break
        user_frames.append(frame)
    while user_frames and str(user_frames[-1].f_globals.get("__name__")).startswith(ENGINE_MODULE_PREFIXES):
        user_frames.pop()
    summary = traceback.StackSummary.extract((frame, frame.f_lineno) for frame in reversed(user_frames))
    return "Stack (most recent call last):\n" + "".join(summary.format()) if summary else ""
