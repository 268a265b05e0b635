"""A time limit for one task. Compiled code cannot be interrupted, so its process is ended."""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cvledger.engine.executors.worker import Crash


@dataclass(frozen=True)
class Limited:
    """Ends the process, by the default action of SIGALRM, if a call takes over `seconds`."""

    function: Callable[[Any], Any]
    seconds: float

    def __call__(self, task: Any) -> Any:
        signal.setitimer(signal.ITIMER_REAL, self.seconds)
        try:
            return self.function(task)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def timed_out(code: int) -> bool:
    return hasattr(signal, "SIGALRM") and code == -signal.SIGALRM


def cause_of_exit(code: int) -> str:
    if code >= 0:
        return f"Its worker process exited with code {code}"
    if timed_out(code):
        return "A fit took longer than search.fit_time_limit"
    hint = ", as happens when memory runs out" if code == -9 else ""
    return f"Its worker process was killed by {signal.Signals(-code).name}{hint}"


class Subprocess:
    """Calls a function under a limit in a process of its own, which starts again if it ends.

    This is for a Dask worker, which must live on, and which `multiprocessing` allows no children.
    `function` is pickled, and need be callable only once it is unpickled.
    """

    def __init__(self, function: Any, seconds: float) -> None:
        self._limited = Limited(function, seconds)
        self._process: Any = None

    def __call__(self, task: Any) -> Any:
        messages = [task]
        if self._process is None:
            command = [sys.executable, "-c", f"from {__name__} import serve; serve()"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment)
            self._stop = weakref.finalize(self, _stop, self._process)
            messages.insert(0, self._limited)
        try:
            for message in messages:
                pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code, self._process = self._process.wait(), None
            self._stop()
            return Crash(cause_of_exit(code))


def _stop(process: Any) -> None:
    process.kill()
    with suppress(OSError), process:  # Closes the pipes, and waits.
        pass


def serve() -> None:
    """Answer a `Subprocess` until it closes the pipe."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a model prints must not mix with the replies.
    with suppress(EOFError):
        function = pickle.load(sys.stdin.buffer)
        while True:
            pickle.dump(function(pickle.load(sys.stdin.buffer)), replies)
            replies.flush()
