# SPDX-License-Identifier: GPL-2.0
"""Isolated CPUs, which are counted but not interrupted."""

from dataclasses import replace

import pytest

from rdt import crowd, setups
from rdt.actor import OCCUPANCY, TOTAL, model
from rdt.hardware import ANY, MIB, Op
from rdt.judge import exact

ISOLATED = 1
# Or the shell's serial port would interrupt that CPU.
CMDLINE = f"isolcpus={ISOLATED} irqaffinity=0"
pytestmark = [pytest.mark.slow, pytest.mark.on(replace(setups.NODES[16], append=CMDLINE))]


def test_the_root_moves_to_a_clean_lease_without_them(machine):
    task, load = machine.spawn(cpu=ISOLATED), machine.workload()
    system = machine.open(TOTAL, None)
    [hog] = crowd.containers(machine, ["hog"], [0])
    hog.task.touch(hog.workload, 10 * MIB)
    neighbour = machine.spawn(cpu=0)

    gauge = machine.open(OCCUPANCY, hog.cgroup)
    machine.sleep(1000)
    assert neighbour.assoc()[1] != 0 == task.assoc()[1]

    task.bypass(load, MIB)
    machine.settle()
    exact(system.read(), 11 * MIB)

    # The last occupancy event takes the root back to its own RMID.
    machine.sleep(5000)
    look = model(Op.INTERRUPTS, ANY, ISOLATED)
    [before], *_, [after] = machine.collector.do(
        look, *(("close", fd) for fd in gauge.fds), ("sleep", 2000), look)
    assert after == before and neighbour.assoc()[1] == 0
