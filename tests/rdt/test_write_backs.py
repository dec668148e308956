# SPDX-License-Identifier: GPL-2.0
"""Dirty lines, which make traffic long after their RMID has gone to someone else."""

import pytest

from rdt import crowd, setups
from rdt.actor import TOTAL
from rdt.crowd import Load
from rdt.hardware import MIB, Op, WriteBacks

# Of its eight RMIDs perf may lease four, and resctrl calls one with up to 4 MiB clean.
SMALL = setups.FEW_RMIDS.but(line_bytes=setups.COARSE)
pytestmark = [pytest.mark.slow, pytest.mark.parametrize(
    "machine", [SMALL, SMALL.but(write_backs=WriteBacks.EVICTOR)], ids=["line", "evictor"],
    indirect=True)]

MOST_FOREIGN_BYTES = 256 * 1024
TRICKLE = Load(Op.BYPASS, 4096, 500)


def most_foreign(samples, event, workload):
    """The most by which the count, or what perf makes of all of it, exceeds the truth."""
    last = samples[-1]
    return max((last[event].scaled or 0) - last.truth_after(TOTAL, workload),
               *(sample[event].value - sample.truth_after(TOTAL, workload) for sample in samples))


def test_an_idle_cgroup_after_writers_that_are_no_longer_watched(machine):
    idle, evictor, *writers = crowd.containers(machine, (f"c{i}" for i in range(10)), [0])
    for writer in writers:
        total = machine.open(TOTAL, writer.cgroup)
        writer.task.dirty(writer.workload, 3 * MIB)
        total.close()
        machine.sleep(2500)

    total = machine.open(TOTAL, idle.cgroup)
    samples = crowd.sample(machine, [total], 8, cues={
        0: [idle.running(TRICKLE)], 3: [evictor.running(Load(Op.STREAM, 4 * MIB, on_ms=1000))]})
    assert most_foreign(samples, total, idle.workload) <= MOST_FOREIGN_BYTES
    assert (samples[-1][total] - samples[-3][total]).running > 0


def test_idle_cgroups_that_take_turns_with_writers(machine):
    pods = crowd.containers(machine, (f"c{i}" for i in range(10)), [0, 1])
    events = crowd.open_all(machine, [TOTAL], [pod.cgroup for pod in pods])
    writers, idlers = pods[::2], pods[1::2]
    crowd.run(machine, [*((pod, [Load(Op.WRITE_STREAM, MIB // 4)]) for pod in writers),
                        *((pod, [TRICKLE]) for pod in idlers)])
    samples = crowd.sample(machine, events.values(), 40)
    foreign = [most_foreign(samples, events[pod.cgroup, TOTAL], pod.workload) for pod in idlers]
    assert max(foreign) <= MOST_FOREIGN_BYTES
    assert all(samples[-1][event].running for event in events.values())


@pytest.mark.parametrize("step", [131_072, 8192], ids=["lines-last-0.1s", "lines-last-2s"])
def test_steady_writers_that_take_turns(machine, step):
    pods = crowd.containers(machine, (f"c{i}" for i in range(10)), [0, 1])
    events = crowd.open_all(machine, [TOTAL], [pod.cgroup for pod in pods])
    crowd.run(machine, ((pod, [Load(Op.WRITE_STREAM, (i + 1) * step, 31)])
                        for i, pod in enumerate(pods)))
    # Nothing is written back until the cache is full.
    machine.sleep(5000)
    start, end = crowd.sample(machine, events.values(), 1, 40_000)
    errors = [crowd.error(start, end, events[pod.cgroup, TOTAL], pod.workload) for pod in pods]
    print(f"off by {max(errors):.1%} at worst")
    assert max(errors) <= 0.05
