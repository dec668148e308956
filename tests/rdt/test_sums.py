# SPDX-License-Identifier: GPL-2.0
"""Collectors that open an event on each CPU and add them up."""

import errno

import pytest

from rdt import cadvisor, crowd, perf, setups
from rdt.actor import (EVENTS, IOC_DISABLE, IOC_ENABLE, IOC_RESET, LOCAL, OCCUPANCY, TOTAL, Event,
                       Flag, model, read_all)
from rdt.crowd import Load
from rdt.hardware import MIB, Op
from rdt.judge import exact, refused
from rdt.machine import CGROUPS
from rdt.perf import ALL_EVENTS, BOUNDS, NAMES

slow = pytest.mark.slow

EVERY_CPU = range(4)
# What spread() moves. Its bits tell which CPUs a wrong sum has lost or repeated.
SPREAD = 15 * MIB
SNC = setups.Setup(setups.SNCS[2].hardware, tools=("perf",))


def spread(machine):
    """Verbs that move 1, 2, 4 and 8 MiB on the four CPUs."""
    load = machine.workload()
    return [verb for cpu in EVERY_CPU
            for verb in (("pin", cpu), model(Op.STREAM, load, MIB << cpu))]


@pytest.mark.parametrize("machine", [
    setups.STANDARD, *(pytest.param(setup, marks=slow)
                       for setup in (setups.TWO_DIES, setups.AMD, SNC))],
    ids=["sockets", "dies", "caches", "snc"], indirect=True)
def test_the_sum_over_every_cpu_is_the_truth(machine):
    pod = machine.cgroup("pod")
    task = machine.spawn(pod)
    events = [machine.open(config, target, cpus=EVERY_CPU)
              for target in (pod, task, None) for config in (*EVENTS, *BOUNDS)]
    task.do(*spread(machine))
    machine.settle()
    for reading in read_all(events):
        exact(reading, SPREAD)


@slow
@pytest.mark.on(setups.AMD)
def test_where_the_figure_of_each_cache_goes(machine):
    pod = machine.cgroup("pod")
    each_cpu = machine.open(TOTAL, pod, cpus=EVERY_CPU)
    one_cpu = machine.open(TOTAL, pod, cpus=[2], by=machine.spawn())
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    assert [part.value for part in each_cpu.parts()] == [MIB << cpu for cpu in EVERY_CPU]
    exact(one_cpu.read(), SPREAD)


@slow
@pytest.mark.parametrize("order", ["event-by-event", "cpu-by-cpu"])
def test_the_same_event_twice_and_from_two_openers(machine, order):
    pod = machine.cgroup("pod")
    if order == "event-by-event":
        events = [machine.open(TOTAL, pod, cpus=EVERY_CPU) for _ in range(2)]
    else:
        fds = machine.open(TOTAL, pod, cpus=sorted([*EVERY_CPU] * 2)).fds
        events = [Event(machine.collector, fds[i::2]) for i in range(2)]
    events.append(machine.open(TOTAL, pod, cpus=EVERY_CPU, by=machine.spawn()))
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    for event in events:
        exact(event.read(), SPREAD)


@slow
@pytest.mark.parametrize("gone", [0, 1])
@pytest.mark.parametrize("how", ["close", "disable"])
def test_a_sum_survives_any_one_of_its_events(machine, how, gone):
    pod = machine.cgroup("pod")
    task, load = machine.spawn(pod), machine.workload()
    totals, gauges = ([machine.open(config, pod, cpus=[cpu]) for cpu in (0, 1)]
                      for config in (TOTAL, OCCUPANCY))
    task.stream(load, MIB)
    machine.settle()
    last = totals[gone].read()
    task.stream(load, 2 * MIB)
    for event in totals[gone], gauges[gone]:
        getattr(event, how)()
    task.stream(load, 4 * MIB)
    machine.settle()
    if how == "disable":
        last = totals[gone].read()
    exact(totals[1 - gone].read(), 7 * MIB - last.value)
    held = read_all(gauges if how == "disable" else [gauges[1 - gone]])
    assert all(part.whole for part in held) and sum(part.value for part in held) == 7 * MIB, held


def in_turn(event, passes):
    """The sum of the reads. Each word of `passes` is done to one descriptor after another."""
    ioctls = {"disable": IOC_DISABLE, "enable": IOC_ENABLE, "reset": IOC_RESET}
    verbs = [("ioctl", fd, ioctls[step], 0) if step in ioctls else (step, fd)
             for steps in passes.split() for fd in event.fds for step in steps.split("+")]
    results = zip(verbs, event.owner.do(*verbs))
    return event.parse([result for verb, result in results if verb[0] == "read"])


@pytest.mark.parametrize("machine", [setups.STANDARD, pytest.param(setups.AMD, marks=slow)],
                         ids=["sockets", "caches"], indirect=True)
@pytest.mark.parametrize("passes", ["disable+read", "read+disable", "read+close",
                                    "disable+read+close", "disable read+close"])
def test_a_tool_that_finishes_with_each_event_in_turn(machine, passes):
    pod = machine.cgroup("pod")
    events = [machine.open(config, pod, cpus=EVERY_CPU) for config in (TOTAL, OCCUPANCY)]
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    for event in events:
        exact(in_turn(event, passes), SPREAD)


def test_a_tool_that_stops_each_event_to_sample_it(machine):
    pod = machine.cgroup("pod")
    total, gauge = (machine.open(config, pod, cpus=EVERY_CPU) for config in (TOTAL, OCCUPANCY))
    for lap in 1, 2:
        machine.spawn(pod).do(*spread(machine))
        machine.settle()
        exact(in_turn(total, "disable+read+reset+enable"), SPREAD)
        exact(in_turn(gauge, "disable+read+enable"), lap * SPREAD)


@slow
@pytest.mark.parametrize("probed", [1, len(EVERY_CPU)], ids=["the-first", "each"])
def test_a_tool_that_tries_events_as_it_opens_them(machine, probed):
    pod, fds = machine.cgroup("pod"), ()
    for cpu in EVERY_CPU:
        event = machine.open(OCCUPANCY, pod, cpus=[cpu])
        fds += event.fds
        if cpu < probed:
            event.read()
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    for passes in "read", "read+close":
        exact(in_turn(Event(machine.collector, fds), passes), SPREAD)


@slow
def test_a_tool_that_replaces_its_events(machine):
    pod = machine.cgroup("pod")
    events = [machine.open(OCCUPANCY, pod, cpus=[cpu]) for cpu in EVERY_CPU]
    machine.spawn(pod).do(*spread(machine))
    for _ in range(2):
        parts = []
        for cpu in EVERY_CPU:
            parts.append(events[cpu].read().value)
            events[cpu].close()
            events[cpu] = machine.open(OCCUPANCY, pod, cpus=[cpu])
        assert sum(parts) == SPREAD


@slow
def test_a_tool_that_moves_its_one_event_to_another_cpu(machine):
    pod = machine.cgroup("pod")
    old = machine.open(OCCUPANCY, pod, cpus=[0])
    machine.spawn(pod).touch(machine.workload(), MIB)
    exact(old.read(), MIB)
    new = machine.open(OCCUPANCY, pod, cpus=[1])
    old.close()
    exact(new.read(), MIB)


@slow
@pytest.mark.on(setups.AMD)
def test_the_caches_of_a_closed_event_are_in_the_next_round_of_reads(machine):
    pod = machine.cgroup("pod")
    first, *rest = (machine.open(OCCUPANCY, pod, cpus=[cpu]) for cpu in EVERY_CPU)
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    exact(first.read(), MIB)
    first.close()
    for total in SPREAD - MIB, SPREAD, SPREAD:
        assert sum(part.value for part in read_all(rest)) == total


@slow
def test_a_task_that_forks_between_the_opens_on_two_cpus(machine):
    task = machine.spawn()
    events = [machine.open(TOTAL, task, Flag.INHERIT, cpus=[0])]
    task.fork()
    events.append(machine.open(TOTAL, task, Flag.INHERIT, cpus=[1]))
    task.bypass(machine.workload(), MIB)
    machine.settle()
    assert [part.value for part in read_all(events)] == [MIB, 0]


@slow
@pytest.mark.parametrize("options, sizes", [
    ("-a -e intel_cqm/event=2/", [15]),
    ("-a -e intel_cqm/event=1/ -G pod", [15]),
    (f"-a -e {NAMES[TOTAL]},{NAMES[TOTAL]}", [15, 15]),
    (f"-C 1 -e {NAMES[TOTAL]}", [3]),
    (f"-C 1-3 -e {NAMES[TOTAL]}", [15]),
    (f"-a -A -e {NAMES[TOTAL]}", [3, 0, 12, 0]),
    (f"-a --per-core -e {NAMES[TOTAL]}", [3, 0, 12, 0]),
    *((f"-a --per-{part} -e {ALL_EVENTS}", [3] * 3 + [12] * 3)
      for part in ("socket", "die", "node")),
], ids=["raw", "raw-cgroup", "twice", "one-cpu", "three-cpus", "cpu", "core", "socket", "die",
        "node"])
def test_perf_adds_up(machine, options, sizes):
    joining = "write", machine.cgroup("pod") / "cgroup.procs", 0
    table, _ = perf.stat(machine, options, joining, *spread(machine))
    assert [row.whole_size for row in table] == [size * MIB for size in sizes]


@slow
@pytest.mark.parametrize("machine, part, sizes", [
    (setups.TWO_DIES, "socket", [15]), (setups.TWO_DIES, "die", [3, 12]),
    (setups.TWO_DIES, "node", [15]), (SNC, "socket", [3, 12]), (SNC, "node", [1, 2, 4, 8]),
], ids=["dies-socket", "dies-die", "dies-node", "snc-socket", "snc-node"], indirect=["machine"])
def test_perf_splits_other_topologies(machine, part, sizes):
    table, _ = perf.stat(machine, f"-a --per-{part} -e {NAMES[TOTAL]}", *spread(machine))
    assert perf.sizes(table) == [size * MIB for size in sizes]


@slow
@pytest.mark.on(setups.FEW_RMIDS)
def test_intervals_under_rotation_show_the_true_percentage(machine):
    step, steps = 65_536, 50
    pods = crowd.containers(machine, (f"pod/c{i}" for i in range(8)), cpus=[1])
    crowd.run(machine, ((pod, [Load(Op.BYPASS, step, 1000 // steps)]) for pod in pods))
    table, _ = perf.stat(machine, f"-a -I 1000 -e {NAMES[TOTAL]} --for-each-cgroup '^pod.*'",
                         ("sleep", 20_500))
    rows = [row for row in table if 2 < row.interval < 20]
    rate = step * steps
    for row in rows:
        if row.cgroup == "pod":
            assert row.whole_size == pytest.approx(len(pods) * rate, rel=0.05), row
        else:
            assert (row.size is None) == (row.percent == 0), row
            assert row.percent < 100 or row.size == pytest.approx(rate, rel=0.05), row

    # The children are alike, so the percentages add up to the RMIDs that they have between them.
    children = [row.percent / 100 for row in rows if row.cgroup != "pod"]
    assert 1 <= len(pods) * sum(children) / len(children) <= 4
    assert {row.cgroup for row in rows if row.percent} == {row.cgroup for row in table}


@slow
@pytest.mark.parametrize("cpu", [2, 3])
@pytest.mark.parametrize("target", ["", "-G pod"], ids=["system", "cgroup"])
def test_perf_when_a_cpu_goes_offline(machine, cpu, target):
    online, load = f"/sys/devices/system/cpu/cpu{cpu}/online", machine.workload()
    machine.on_reset(f"echo 1 >{online}")
    table, _ = perf.stat(machine, f"-a -e {ALL_EVENTS} {target}",
                         ("write", machine.cgroup("pod") / "cgroup.procs", 0), ("pin", 5 - cpu),
                         model(Op.STREAM, load, MIB), ("write", online, 0),
                         model(Op.STREAM, load, MIB))
    assert [row.whole_size for row in table] == [2 * MIB] * 3


@pytest.mark.parametrize("siblings_name_it", [False, pytest.param(True, marks=slow)],
                         ids=["bare-siblings", "named-siblings"])
def test_cadvisor(machine, siblings_name_it):
    pod = machine.cgroup("pod")
    threads = [machine.collector, machine.collector.thread(), machine.collector.thread()]
    groups = [cadvisor.Group(machine, threads, pod, configs, siblings_name_it)
              for configs in ([TOTAL, LOCAL], [OCCUPANCY], BOUNDS)]
    task = machine.spawn(pod)
    for lap in 1, 2:
        task.do(*spread(machine))
        machine.spawn().bypass(machine.workload(), 64 * MIB)
        machine.settle()
        assert [group.scrape() for group in groups] == [
            [lap * SPREAD] * members for members in (2, 1, len(BOUNDS))]


@slow
def test_a_sibling_cannot_name_another_cgroup(machine):
    pod = machine.cgroup("pod")
    leader = machine.open(TOTAL, pod)
    for other in machine.cgroup("other"), CGROUPS:
        with refused(errno.EINVAL):
            machine.open(LOCAL, other, leader=leader)
    machine.spawn(pod).do(*spread(machine))
    machine.settle()
    exact(leader.read(), SPREAD)
