# SPDX-License-Identifier: GPL-2.0
"""Unusual calls and companions, none of which may leave a collector with a wrong figure."""

import errno

import pytest

from rdt import perf, setups
from rdt.actor import EVENTS, OCCUPANCY, PROCESS, TOTAL, Flag, Format, model, read_all
from rdt.hardware import MIB, Fault, Op
from rdt.judge import exact, honest_bandwidth, honest_occupancy, not_counted, refused
from rdt.machine import CGROUPS, DEFAULT_PERIOD_MS, LIMBO_MS, PMU

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("config", [TOTAL, OCCUPANCY], ids=["total", "occupancy"])
@pytest.mark.parametrize("when", ["at-the-open", "later"])
def test_a_process_whose_first_event_is_disabled(machine, config, when):
    leader = machine.spawn()
    first = machine.open(config | PROCESS, leader, Flag.NONE if when == "later" else Flag.DISABLED)
    second = machine.open(config | PROCESS, leader.thread())
    if when == "later":
        first.disable()
    leader.stream(machine.workload(), 2 * MIB)
    machine.settle()
    exact(second.read(), 2 * MIB)
    assert first.read().value == 0


@pytest.mark.parametrize("config", [TOTAL, OCCUPANCY], ids=["total", "occupancy"])
def test_an_event_that_was_never_enabled_gets_none_of_the_sum(machine, config):
    leader = machine.spawn()
    first = machine.open(config | PROCESS, leader, Flag.DISABLED)
    second = machine.open(config | PROCESS, leader.thread())
    leader.stream(machine.workload(), 2 * MIB)
    machine.settle()
    second.disable()
    assert first.read().value == 0
    exact(second.read(), 2 * MIB)


@pytest.mark.parametrize("config", [TOTAL, OCCUPANCY], ids=["total", "occupancy"])
def test_a_failed_open_changes_nothing(machine, config):
    """Two cgroups have the same history, but for a sibling that perf refuses to pin."""
    machine.tune(PMU / "max_rmids", 0)
    pods = [machine.cgroup(name) for name in ("tried", "twin")]
    leaders = [machine.open(OCCUPANCY, pod, Flag.DISABLED) for pod in pods]
    for pod in pods:
        machine.spawn(pod).touch(machine.workload(), 4 * MIB)
    machine.write(PMU / "max_rmids", 8)
    with refused(errno.EINVAL):
        machine.open(config, pods[0], Flag.PINNED, leader=leaders[0])
    for leader in leaders:
        leader.enable()
    machine.sleep(2 * DEFAULT_PERIOD_MS)
    tried, twin = read_all(leaders)
    honest_occupancy(tried, 4 * MIB)
    assert (tried.value, tried.whole) == (twin.value, twin.whole)


@pytest.mark.parametrize("company", [True, False], ids=["second", "alone"])
def test_no_collectors_figure_depends_on_anothers(machine, company):
    server = machine.spawn()
    first = company and machine.open(TOTAL | PROCESS, server, Flag.INHERIT)
    child = server.fork()
    event = "intel_cqm/total_bytes,process=1/"
    both, only_server = (
        perf.stat(machine, f"-e {event} -p {pids}", ("sleep", 100),
                  server.posting(model(Op.BYPASS, machine.workload(), 3 * MIB)),
                  child.posting(model(Op.BYPASS, machine.workload(), 2 * MIB)), ("sleep", 100))[0]
        for pids in (f"{server.pid},{child.pid}", server.pid))
    assert perf.sizes(both) == [5 * MIB]
    assert perf.sizes(only_server) == [3 * MIB]
    if first:
        exact(first.read(), 10 * MIB)


@pytest.mark.on(setups.NODES[16])
@pytest.mark.parametrize("cpus", [[0], [0, 1, 2, 3]], ids=["one-cache", "two-caches"])
def test_more_threads_than_leases(machine, cpus):
    """They are unlike, so that perf cannot scale the sum of some up to the truth."""
    leader = machine.spawn()
    threads = [leader, *(leader.thread() for _ in range(31))]
    traffic = [thread.posting(("pin", cpus[i % len(cpus)]),
                              model(Op.TOUCH, machine.workload(), (1 if i < 16 else 7) * MIB // 16))
               for i, thread in enumerate(threads)]
    [row], _ = perf.stat(machine, f"-e {perf.NAMES[OCCUPANCY]} -p {leader.pid}",
                         ("sleep", 100), *traffic, ("sleep", 3000))
    assert row.size in (8 * MIB, None), row


@pytest.mark.on(setups.NEVER_MOUNTED)
def test_cgroup_v1_comes_and_goes_between_two_reads(machine):
    pod = CGROUPS / "pod"
    machine.root.call("mkdir", pod)
    total = machine.open(TOTAL, pod)
    task, load = machine.spawn(pod), machine.workload()
    task.bypass(load, MIB)
    machine.run("mkdir /tmp/v1 && mount -t cgroup -o perf_event none /tmp/v1 && umount /tmp/v1")
    machine.sleep(LIMBO_MS)
    task.bypass(load, MIB)
    task.join(CGROUPS)
    machine.root.call("rmdir", pod)
    machine.sleep(LIMBO_MS)
    try:
        honest_bandwidth(total.read(), 2 * MIB)
    except OSError as error:
        assert error.errno == errno.ENODATA


@pytest.mark.on(setups.LEGACY)
def test_libvirt_gets_an_errno_after_a_gap(machine):
    """It takes any read that does not fail for a figure, even one of no bytes."""
    qemu, load = machine.spawn(), machine.workload()
    events = [machine.open(config, qemu, Flag.INHERIT | Flag.DISABLED, read_format=Format.NO_TIMES)
              for config in EVENTS]
    for event in events:
        event.reset()
        event.enable()
    machine.fault(Fault.ERROR)
    qemu.stream(load, MIB)
    for _ in range(3):
        machine.sleep(2 * DEFAULT_PERIOD_MS)
        for event in events:
            with refused(errno.ENODATA):
                event.raw()


@pytest.mark.parametrize("first", ["task", "cgroup"])
def test_lines_from_under_another_collectors_event_make_a_warm_start(machine, first):
    pod = machine.cgroup("pod")
    task = machine.spawn(pod)
    earlier = machine.open(OCCUPANCY, task if first == "task" else pod)
    task.touch(machine.workload(), 12 * MIB)
    if first == "cgroup":
        earlier.close()

    later = machine.open(OCCUPANCY, pod if first == "task" else task)
    machine.settle()
    not_counted(later.read())
    machine.flush()
    machine.settle()
    exact(later.read(), 0)
