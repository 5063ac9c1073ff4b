"""What a process of its own costs, from start to exit."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*arguments):
    """Run Python, and return what it printed and what it cost."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        output = child.stdout.read()
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0, arguments
    megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return output, Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)


def best_of(count, *commands):
    """Run some commands in turn, and return each one's least costs, which noise affects least."""
    costs = [[run(*command)[1] for command in commands] for _ in range(count)]
    return [Cost(*map(min, zip(*own, strict=True))) for own in zip(*costs, strict=True)]


def ratio(ours, theirs):
    return (
        f"{ours.seconds / theirs.seconds:.2f}× ({ours.seconds:.1f} s against "
        f"{theirs.seconds:.1f} s; CPU {ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s)"
    )
