import subprocess
import sys

import pytest

SIGNAL_AT_EVERY_STEP = """
import signal, sys
from provcollector.pipeline.shutdown import stop_on_signals, stop_requested

def interrupt(frame, event, argument):
    signal.raise_signal(signal.SIGTERM)
    return interrupt

stop_on_signals()
sys.settrace(interrupt)
assert stop_requested.wait(60)
"""

SEVERAL_WAITING_THREADS = """
import os, signal, threading
from provcollector.pipeline.shutdown import stop_on_signals, stop_requested

stop_on_signals()
for _ in range(3):
    threading.Thread(target=stop_requested.wait).start()
assert not stop_requested.wait(0.1) and not stop_requested.is_set()
threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
assert stop_requested.wait(60) and stop_requested.wait(60) and stop_requested.is_set()
"""


@pytest.mark.parametrize(
    "program", [SIGNAL_AT_EVERY_STEP, SEVERAL_WAITING_THREADS], ids=["any step", "threads"]
)
def test_signal_ends_every_wait(program):
    assert subprocess.run([sys.executable, "-c", program], timeout=30).returncode == 0
