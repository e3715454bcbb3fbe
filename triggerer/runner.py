"""A runner process: one event loop for many triggers."""

import asyncio
import contextlib
import contextvars
import gc
import os
import signal

from deferral.authoring.log_capture import capture_log_records
from deferral.authoring.output import redirect_output
from deferral.process.channel import BlockingChannel, Message
from deferral.process.instrumented_loop import InstrumentedLoop
from triggerer import protocol
from triggerer.trigger_tasks import CLEANUP_TIMEOUT_SECONDS, TriggerTaskSet

_HEARTBEAT_INTERVAL_SECONDS = 1
_END_REPORT_DELAY_SECONDS = 0.05
# A full garbage collection takes half a second with 100,000 triggers, so large numbers of them are frozen.
_FREEZE_TRIGGER_COUNT, _STARTS_PER_FREEZE = 5000, 2000
# Frozen objects are collected after this many starts for each running trigger.
_STARTS_PER_COLLECTION_FACTOR = 10


def main(channel_fd: int, shared_state_fd: int) -> None:
    with redirect_output(), capture_log_records():
        _Runner(BlockingChannel(channel_fd), InstrumentedLoop(shared_state_fd)).run_loop()
    os.killpg(0, signal.SIGKILL)  # includes the threads and subprocesses of its triggers


class _Runner:
    def __init__(self, channel: BlockingChannel, loop: InstrumentedLoop) -> None:
        self._channel, self._loop = channel, loop
        self._triggers = TriggerTaskSet(self._loop, self._handle_report)
        self._is_closing = False
        self._ended_keys: list[int] = []
        self._start_count = self._start_count_at_freeze = self._start_count_at_collection = 0

    def run_loop(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.add_reader(self._channel.socket, self._read_messages)
        self._record_heartbeat()
        self._loop.run_forever()
        self._send_ended_keys()

    def _record_heartbeat(self) -> None:
        self._loop.run_callback(self._loop.call_later, (_HEARTBEAT_INTERVAL_SECONDS, self._record_heartbeat))

    def _read_messages(self) -> None:
        try:
            messages = self._channel.receive_available_messages()
        except EOFError:
            self._loop.stop()
            return
        for message in messages:
            match message:
                case protocol.SetClockOffset(offset):
                    self._triggers.clock.offset = offset
                case protocol.StartTrigger():
                    self._triggers.start_trigger(message)
                    self._start_count += 1
                case protocol.CancelTriggers(keys):
                    for key in keys:
                        self._triggers.cancel_trigger(key)
                case protocol.CloseRunner():
                    self._close_runner()
        self._manage_garbage_collection()

    def _manage_garbage_collection(self) -> None:
        trigger_count = len(self._triggers.tasks)
        collection_interval = _STARTS_PER_COLLECTION_FACTOR * max(trigger_count, _FREEZE_TRIGGER_COUNT)
        if self._start_count - self._start_count_at_collection > collection_interval:
            self._start_count_at_collection = self._start_count
            gc.unfreeze()
            gc.collect()
        starts_since_freeze = self._start_count - self._start_count_at_freeze
        if trigger_count > _FREEZE_TRIGGER_COUNT and starts_since_freeze > _STARTS_PER_FREEZE:
            self._start_count_at_freeze = self._start_count
            gc.freeze()

    def _close_runner(self) -> None:
        self._is_closing = True
        for key in list(self._triggers.tasks):
            self._triggers.cancel_trigger(key)
        self._loop.call_later(CLEANUP_TIMEOUT_SECONDS if self._triggers.tasks else 0, self._loop.stop)

    def _handle_report(self, message: Message) -> None:
        if not isinstance(message, protocol.TriggersEnded):
            self._send_message(message)
            return
        if not self._ended_keys:
            self._loop.call_later(
                _END_REPORT_DELAY_SECONDS, self._send_ended_keys, context=contextvars.Context()
            )
        self._ended_keys += message.keys
        if self._is_closing and not self._triggers.tasks:
            self._loop.stop()

    def _send_ended_keys(self) -> None:
        ended_keys, self._ended_keys = self._ended_keys, []
        self._send_message(protocol.TriggersEnded(ended_keys))

    def _send_message(self, message: Message) -> None:
        # `_read_messages` detects the triggerer's exit.
        with contextlib.suppress(ConnectionError):
            self._channel.send(message)
