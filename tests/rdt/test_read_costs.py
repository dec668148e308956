# SPDX-License-Identifier: GPL-2.0
"""Counter reads are the slow part: about 1,100 cycles each on hardware."""

from dataclasses import replace

import pytest

from rdt import crowd, setups
from rdt.actor import EVENTS, TOTAL, Attr, Event, each, model
from rdt.crowd import Load
from rdt.hardware import ANY, MIB, Cost, Op
from rdt.judge import exact
from rdt.machine import STALE_MS

pytestmark = pytest.mark.slow


@pytest.mark.on(setups.EMERALD)
def test_interrupts_are_off_for_at_most_24_reads(machine):
    machine.mount_resctrl()
    pods = crowd.containers(machine, (f"c{i}" for i in range(200)), [0])
    machine.root.do(model(Op.WATCH, 1))
    events = crowd.open_all(machine, EVENTS, [pod.cgroup for pod in pods])
    system = [machine.open(config, None) for config in EVENTS]
    crowd.run(machine, ((pod, [Load(Op.STREAM, 65_536, on_ms=1)]) for pod in pods))
    *_, last = crowd.sample(machine, [*events.values(), *system], 2)
    for event in events.values():
        exact(last[event], 65_536)
    machine.resctrl_read(TOTAL)
    machine.collector.kill()
    machine.sleep(2000)
    assert 1 <= machine.cost(Cost.READS_IRQS_OFF) <= 24


# An RMID that an earlier test left lines on would be in use too.
@pytest.mark.parametrize("machine", [replace(setups.EMERALD, shared=False), setups.TURIN],
                         ids=["emerald", "turin"], indirect=True)
def test_watching_the_system_costs_what_is_in_use(machine):
    """Only RMID 0 is. Allow for ten sweeps, with three events and two reads of each."""
    task, cpus = machine.spawn(), machine.hardware.package_cpus
    reads = model(Op.COST, Cost.COUNTER_READS)
    # In one line, because the driver polls while the guest waits for the next.
    # Fill the holes among the descriptors first.
    fd = task.call(*each(range(10), "file", "/"))
    total = Event(task, tuple(range(fd + 1, fd + 1 + len(cpus))))
    [before], *results, [after] = task.do(
        reads, *(("open", Attr(machine.pmu_type, TOTAL), ANY, cpu, ANY) for cpu in cpus),
        ("sleep", STALE_MS), model(Op.BYPASS, machine.workload(), MIB), ("sleep", STALE_MS),
        *total.reading(), reads)
    assert after - before <= 10 * 3 * 2 * len(cpus)
    exact(total.parse(results[-len(cpus):]), MIB)
