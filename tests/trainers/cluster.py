"""Runs two workers on loopback, kills the second in mid-run and starts it again.

Usage: python cluster.py COMMAND... It belongs in a network namespace of its own, since TensorFlow's
workers listen on every interface.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SET_FLAGS, UP = 0x8914, 0x1


def worker(index):
    cluster = {"worker": ["localhost:23451", "localhost:23452"]}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
    return subprocess.Popen(sys.argv[1:], env={**os.environ, "TF_CONFIG": config})


def saved_step():
    path = Path("run/checkpoint.npz")
    return json.loads(np.load(path)["header"].item())["progress"]["step"] if path.exists() else 0


fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
workers = [worker(0), worker(1)]
try:
    while not saved_step() and workers[0].poll() is None:
        time.sleep(0.01)
    assert workers[0].poll() is None
    workers[1].kill()
    workers[1].wait()
    workers[1] = worker(1)
    sys.exit(max(abs(process.wait(timeout=90)) for process in workers))
finally:
    for process in workers:
        process.kill()
