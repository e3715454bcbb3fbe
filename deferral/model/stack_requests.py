"""The values of `Task.stack` that request a running step's stack. Any other value is the response."""

import signal

# The slot responds in `Task.stack`, unless its step holds the GIL or blocks a shared event loop.
FORMAT_STACK = "?"
# The scheduler sends `DUMP_SIGNAL`, at which `faulthandler` writes the stack to the slot's stderr.
DUMP_STACK = "!"
# It is ignored by default, so it cannot harm a slot that is still starting.
DUMP_SIGNAL = signal.SIGURG
