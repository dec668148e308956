# SPDX-License-Identifier: GPL-2.0
"""CPUs and whole domains that go away and come back, and suspend to RAM."""

import pytest

from rdt import setups
from rdt.actor import LOCAL, OCCUPANCY, TOTAL, Flag, Format, model, read_all
from rdt.hardware import MIB, Op
from rdt.judge import exact, honest_bandwidth, honest_occupancy
from rdt.machine import DEFAULT_PERIOD_MS

pytestmark = pytest.mark.slow

DOMAIN_1 = (2, 3)


def watch(machine, kind, **options):
    """Start a task, and watch its bandwidth and occupancy as a target of the given kind."""
    pod = machine.cgroup("pod")
    task = machine.spawn(pod)
    target, flags = (pod, Flag.NONE) if kind == "cgroup" else (task, Flag.INHERIT)
    return (task, machine.open(TOTAL, target, flags, **options),
            machine.open(OCCUPANCY, target, flags, **options))


def stream_on(task, load, *cpus):
    for cpu in cpus:
        task.do(("pin", cpu), model(Op.STREAM, load, MIB))
    task.pin(0)


@pytest.mark.parametrize("kind, cpu", [("cgroup", 3), ("task", 3), ("task", 2)])
def test_one_cpu_of_a_domain(machine, kind, cpu):
    task, total, occupancy = watch(machine, kind)
    load = machine.workload()
    stream_on(task, load, *DOMAIN_1)
    machine.set_online([cpu], False)
    stream_on(task, load, *set(DOMAIN_1) - {cpu})
    machine.settle()
    exact(total.read(), 3 * MIB)
    machine.set_online([cpu], True)
    stream_on(task, load, cpu)
    machine.settle()
    exact(total.read(), 4 * MIB)
    exact(occupancy.read(), 4 * MIB)


def test_the_cpu_that_an_event_was_opened_on(machine):
    """Its package goes on working, so the sum over packages must not quietly lose it."""
    task, total, occupancy = watch(machine, "cgroup")
    load = machine.workload()
    stream_on(task, load, 0, 3)
    machine.set_online([2], False)
    stream_on(task, load, 0, 3)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    exact(total.read(), 4 * MIB)
    exact(occupancy.read(), 4 * MIB)


def test_a_whole_domain(machine):
    task, total, occupancy = watch(machine, "task")
    load = machine.workload()
    stream_on(task, load, 0, *DOMAIN_1)
    machine.set_online(DOMAIN_1, False)
    machine.flush(domain=1)
    machine.preset(0, domain=1)
    stream_on(task, load, 0)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    honest_bandwidth(total.read(), 4 * MIB)
    honest_occupancy(occupancy.read(), 2 * MIB)

    machine.set_online(DOMAIN_1, True)
    stream_on(task, load, 3)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    back = total.read()
    honest_bandwidth(back, 5 * MIB)
    honest_occupancy(occupancy.read(), 3 * MIB)

    stream_on(task, load, 0, *DOMAIN_1)
    machine.settle()
    exact(total.read() - back, 3 * MIB)


def test_a_domain_that_keeps_its_lines_while_offline(machine):
    task, total, occupancy = watch(machine, "task")
    load = machine.workload()
    stream_on(task, load, 0, *DOMAIN_1)
    machine.set_online(DOMAIN_1, False)
    machine.set_online(DOMAIN_1, True)
    stream_on(task, load, 2)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    honest_bandwidth(total.read(), 4 * MIB)
    honest_occupancy(occupancy.read(), 4 * MIB)


def test_an_offline_domain_does_not_pass_its_lines_to_a_new_target(machine):
    task, total, occupancy = watch(machine, "task")
    stream_on(task, machine.workload(), *DOMAIN_1)
    machine.set_online(DOMAIN_1, False)
    total.close()
    occupancy.close()
    machine.sleep(3 * DEFAULT_PERIOD_MS)
    newcomers = [machine.spawn() for _ in range(4)]
    gauges = [machine.open(OCCUPANCY, newcomer) for newcomer in newcomers]
    machine.set_online(DOMAIN_1, True)
    for newcomer, gauge in zip(newcomers, gauges):
        stream_on(newcomer, machine.workload(), 2)
        machine.settle()
        honest_occupancy(gauge.read(), MIB)


def test_a_domain_that_appears_after_the_open(machine):
    machine.set_online(DOMAIN_1, False)
    task, total, occupancy = watch(machine, "task")
    machine.set_online(DOMAIN_1, True)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    load = machine.workload()
    stream_on(task, load, 0, 3)
    machine.settle()
    exact(total.read(), 2 * MIB)
    exact(occupancy.read(), 2 * MIB)


@pytest.mark.on(setups.AMD)
def test_a_package_that_loses_one_of_its_domains(machine):
    task, total, occupancy = watch(machine, "cgroup")
    load = machine.workload()
    stream_on(task, load, 0, 1, 2, 3)
    machine.set_online([2], False)
    machine.flush(domain=2)
    stream_on(task, load, 1, 3)
    machine.settle()
    exact(total.read(), 6 * MIB)
    honest_occupancy(occupancy.read(), 5 * MIB)


@pytest.mark.on(setups.SLEEPER)
def test_suspend_and_resume(machine):
    task, of_cgroup, occupancy = watch(machine, "cgroup")
    totals = [of_cgroup, machine.open(TOTAL, task), machine.open(TOTAL, None)]
    load = machine.workload()
    stream_on(task, load, 0, 1, 3)
    machine.suspend()
    stream_on(task, load, 0, 3)
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    after = read_all(totals)
    for reading in after:
        assert reading.value >= 3 * MIB
        honest_bandwidth(reading, 5 * MIB)
    honest_occupancy(occupancy.read(), 2 * MIB)

    stream_on(task, load, 0, 1, 3)
    machine.settle()
    for start, end in zip(after, read_all(totals)):
        exact(end - start, 3 * MIB)


def test_a_group_stays_together_when_its_cpu_goes(machine):
    pod = machine.cgroup("pod")
    options = {"read_format": Format.TIMES | Format.GROUP, "cpus": [2]}
    leader = machine.open(TOTAL, pod, **options)
    machine.open(LOCAL, pod, leader=leader, **options)
    task, load = machine.spawn(pod, cpu=3), machine.workload()
    machine.set_online([2], False)
    task.do(model(Op.BYPASS, load, MIB), model(Op.REMOTE, load, 2 * MIB))
    machine.settle()
    [[members, enabled, running, *values]] = leader.raw()
    assert (members, values) == (2, [3 * MIB, MIB]) and running == enabled > 0
