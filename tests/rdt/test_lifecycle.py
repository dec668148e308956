# SPDX-License-Identifier: GPL-2.0
"""What happens to a figure as its event, its target and its collector come and go."""

import errno
from pathlib import PurePosixPath

import pytest

from rdt import setups
from rdt.actor import (IOC_FLAG_GROUP, LOCAL, OCCUPANCY, PROCESS, TOTAL, Flag, Format, Reading,
                       each, model)
from rdt.hardware import MIB, Op
from rdt.judge import exact, refused
from rdt.machine import CGROUPS, POOLS, STALE_MS

slow = pytest.mark.slow


@pytest.fixture(params=["cgroup", pytest.param("task", marks=slow),
                        pytest.param("system", marks=slow)])
def scene(request, machine):
    """A target of each kind, a task that belongs to it, and a workload."""
    pod = machine.cgroup("pod")
    task = machine.spawn(pod, cpu=1)
    return {"cgroup": pod, "task": task, "system": None}[request.param], task, machine.workload()


def test_bandwidth_counts_only_while_enabled(machine, scene):
    target, task, load = scene
    total = machine.open(TOTAL, target, Flag.DISABLED)
    task.bypass(load, MIB)
    assert total.read() == Reading(0, 0, 0)

    for lap in 1, 2:
        total.enable()
        task.bypass(load, 2 * MIB)
        total.disable()
        stopped = total.read()
        exact(stopped, lap * 2 * MIB)
        task.bypass(load, 8 * MIB)
        machine.sleep(2000)
        assert total.read() == stopped


@slow
def test_enable_and_disable_take_fresh_readings(machine, scene):
    """The collector makes the traffic itself, so that no time passes in between."""
    target, task, load = scene
    total = machine.open(TOTAL, target, Flag.DISABLED, by=task)
    task.do(*total.reading(), model(Op.BYPASS, load, MIB), *total.enabling(),
            *total.reading(), model(Op.BYPASS, load, 2 * MIB), *total.disabling(),
            model(Op.BYPASS, load, 4 * MIB))
    machine.settle()
    exact(total.read(), 2 * MIB)


@slow
def test_a_reading_is_never_older_than_the_limit(machine, scene):
    target, task, load = scene
    [fd] = machine.open(TOTAL, target, cpus=[1], by=task).fds
    *_, (value, *_) = task.do(("read", fd), model(Op.BYPASS, load, MIB), ("sleep", STALE_MS),
                              ("read", fd))
    assert value == MIB


@slow
def test_time_passes_while_the_target_sleeps(machine, scene):
    target, task, _ = scene
    [fd] = machine.open(TOTAL, target, cpus=[1]).fds
    before, _, after = machine.collector.do(("read", fd), ("sleep", 10_000), ("read", fd))
    elapsed = Reading(*after[:-1]) - Reading(*before[:-1])
    exact(elapsed, 0)
    assert elapsed.enabled == pytest.approx(10e9, rel=0.02)


def test_occupancy_is_latched_at_disable(machine, scene):
    target, task, load = scene
    occupancy = machine.open(OCCUPANCY, target)
    task.touch(load, 2 * MIB)
    occupancy.disable()
    machine.flush()
    machine.settle()
    exact(occupancy.read(), 2 * MIB)
    occupancy.enable()
    task.touch(load, MIB)
    machine.settle()
    exact(occupancy.read(), MIB)


@slow
def test_reset_clears_bandwidth_and_leaves_the_gauge(machine, scene):
    target, task, load = scene
    total, other = machine.open(TOTAL, target), machine.open(TOTAL, target)
    occupancy = machine.open(OCCUPANCY, target)
    task.touch(load, 2 * MIB)
    total.reset()
    occupancy.reset()
    task.touch(load, 3 * MIB)
    machine.settle()
    exact(total.read(), MIB)
    exact(other.read(), 3 * MIB)
    exact(occupancy.read(), 3 * MIB)


@slow
def test_reset_and_disable_reach_inherited_copies(machine):
    task, load = machine.spawn(), machine.workload()
    total = machine.open(TOTAL, task, Flag.INHERIT)
    gone, child = task.fork(), task.fork()
    gone.bypass(load, MIB)
    gone.exit()
    total.reset()
    child.bypass(load, 2 * MIB)
    total.disable()
    child.bypass(load, 4 * MIB)
    late = task.fork()
    total.enable()
    late.bypass(load, 8 * MIB)
    machine.settle()
    exact(total.read(), 10 * MIB)


@slow
@pytest.mark.parametrize("who", ["task", "child"])
def test_enable_on_exec(machine, who):
    task, load = machine.spawn(), machine.workload()
    total = machine.open(TOTAL, task, Flag.DISABLED | Flag.ENABLE_ON_EXEC | Flag.INHERIT)
    runner = task if who == "task" else task.fork()
    runner.bypass(load, MIB)
    assert total.read() == Reading(0, 0, 0)
    runner.exec()
    runner.bypass(load, 2 * MIB)
    machine.settle()
    exact(total.read(), 2 * MIB)


@slow
@pytest.mark.parametrize("first", ["exec", "ioctl", "another"])
def test_only_an_exec_disowns_the_lines_from_before_the_open(machine, first):
    task = machine.spawn()
    task.touch(machine.workload(), 16 * MIB)
    gauge = machine.open(OCCUPANCY, task, Flag.DISABLED | Flag.ENABLE_ON_EXEC)
    if first == "ioctl":
        gauge.enable()
    elif first == "another":
        gauge = machine.open(OCCUPANCY, task, by=machine.spawn())
    else:
        task.exec()
        machine.open(TOTAL, task)
    machine.settle()
    reading = gauge.read()
    assert reading.whole if first == "exec" else reading.running == 0 < reading.enabled, reading


@slow
def test_a_sleeping_task_is_moved_while_a_reader_is_preempted(machine):
    """It stays in its system call, so only the debug view shows which cgroup it counts for."""
    old, new = machine.cgroup("old"), machine.cgroup("new")
    sleepers = [machine.spawn(old) for _ in range(8)]
    for target in old, new, *sleepers:
        machine.open(TOTAL, target)
    reader, hog = machine.spawn(cpu=1), machine.spawn(cpu=1)
    machine.run(f"renice -n 19 -p {reader.pid}")
    [fd] = machine.open(TOTAL, None, cpus=[1], by=reader).fds
    reader.begin(each(range(10_000_000), "skim", fd))
    hog.do(("spin", 1))
    for task in sleepers:
        machine.root.do(("sleep", 30), ("write", new / "cgroup.procs", task.pid))
    reader.kill()
    hog.kill()
    machine.settle()
    view = machine.cat(POOLS)
    assert [task.pid for task in sleepers if f"target=/new:{task.pid} " not in view] == [], view


def test_figures_are_latched_at_exit(machine):
    task = machine.spawn()
    total, occupancy = machine.open(TOTAL, task), machine.open(OCCUPANCY, task)
    task.touch(machine.workload(), 688_128)
    task.exit()
    machine.sleep(3000)
    machine.flush()
    machine.sleep(3000)
    exact(total.read(), 688_128)
    exact(occupancy.read(), 688_128)


@slow
def test_a_family_outlives_its_founder(machine):
    task, load = machine.spawn(), machine.workload()
    total = machine.open(TOTAL, task, Flag.INHERIT)
    child = task.fork()
    task.bypass(load, MIB)
    task.exit()
    child.bypass(load, 2 * MIB)
    child.fork().bypass(load, 4 * MIB)
    machine.settle()
    exact(total.read(), 7 * MIB)


@slow
def test_swapped_contexts_keep_families_apart(machine):
    """perf swaps the contexts of a parent and a child that follow each other on a CPU."""
    founders = [machine.spawn(), machine.spawn()]
    totals = [machine.open(TOTAL, founder, Flag.INHERIT) for founder in founders]
    children = [founder.fork() for founder in founders]
    loads = [machine.workload(), machine.workload()]
    for founder, child, load, size in zip(founders, children, loads, (MIB, 3 * MIB)):
        founder.pace(Op.BYPASS, load, size, period_ms=50)
        child.pace(Op.BYPASS, load, size, period_ms=50)
    machine.sleep(2000)
    founders[0].kill()
    children[1].kill()
    machine.sleep(2000)
    children[0].rest()
    founders[1].rest()
    machine.settle()
    for total, load in zip(totals, loads):
        exact(total.read(), machine.truth(TOTAL, load))


@pytest.mark.parametrize("spinning", [0, pytest.param(1, marks=slow)], ids=["asleep", "running"])
def test_a_task_moves_between_cgroups(machine, spinning):
    a, b = machine.cgroup("a"), machine.cgroup("b")
    task, load = machine.spawn(a, cpu=3), machine.workload()
    events = [machine.open(OCCUPANCY, target) for target in (a, b, task)]
    task.do(model(Op.STREAM, load, MIB), ("spin", spinning))
    machine.write(b / "cgroup.procs", task.pid)
    task.do(model(Op.STREAM, load, 2 * MIB), ("spin", 0))
    machine.settle()
    for event, size in zip(events, (MIB, 2 * MIB, 3 * MIB)):
        exact(event.read(), size)


@slow
def test_a_task_that_is_running_at_the_open(machine, scene):
    target, task, load = scene
    task.call("spin", 1)
    total = machine.open(TOTAL, target)
    task.do(model(Op.BYPASS, load, MIB), ("spin", 0))
    machine.settle()
    exact(total.read(), MIB)


@slow
def test_rmdir_under_an_open_event(machine):
    pod = machine.cgroup("pod")
    machine.root.call("mkdir", pod / "a")
    outer, inner = machine.open(TOTAL, pod), machine.open(TOTAL, pod / "a")
    held = machine.open(OCCUPANCY, pod)
    task, load = machine.spawn(pod / "a"), machine.workload()
    task.stream(load, 2 * MIB)
    task.join(pod)
    machine.root.call("rmdir", pod / "a")
    machine.sleep(3000)

    # A new cgroup of the same name is another target.
    task.join(machine.cgroup("pod/a"))
    task.stream(load, MIB)
    machine.settle()
    exact(inner.read(), 2 * MIB)
    inner.close()
    machine.sleep(3000)
    exact(outer.read(), 3 * MIB)
    exact(held.read(), 3 * MIB)


@slow
@pytest.mark.on(setups.NEVER_MOUNTED)
def test_cgroup_v1_takes_the_controller_away(machine):
    pod = machine.cgroup("pod")
    stolen, system = machine.open(TOTAL, pod), machine.open(TOTAL, None)
    task, load = machine.spawn(pod), machine.workload()
    machine.run("mkdir /tmp/v1 && mount -t cgroup -o perf_event none /tmp/v1")
    machine.run(f"mkdir /tmp/v1/new && echo {task.pid} >/tmp/v1/new/tasks")
    total = machine.open(TOTAL, PurePosixPath("/tmp/v1/new"))
    task.stream(load, MIB)
    machine.settle()

    with refused(errno.ENODATA):
        stolen.read()
    exact(total.read(), MIB)
    exact(system.read(), MIB)

    task.join(CGROUPS)
    machine.run(f"rmdir {pod} && mkdir {pod}")
    with refused(errno.ENODATA):
        stolen.read()


@slow
def test_a_killed_collector_does_not_disturb_another(machine, scene):
    target, task, load = scene
    victim = machine.spawn()
    machine.open(TOTAL, target, by=victim)
    total = machine.open(TOTAL, target)
    task.bypass(load, MIB)
    victim.kill()
    machine.sleep(3000)
    task.bypass(load, 2 * MIB)
    machine.settle()
    exact(total.read(), 3 * MIB)


@slow
@pytest.mark.parametrize("configs", [(TOTAL, LOCAL), (TOTAL, OCCUPANCY), (OCCUPANCY, TOTAL)])
def test_a_group_starts_stops_and_reads_as_one(machine, scene, configs):
    target, task, load = scene
    options = {"read_format": Format.TIMES | Format.GROUP, "cpus": [1]}
    leader = machine.open(configs[0], target, Flag.DISABLED, **options)
    machine.open(configs[1], target, leader=leader, **options)
    task.bypass(load, 16 * MIB)
    leader.enable()
    task.do(model(Op.TOUCH, load, MIB), model(Op.BYPASS, load, 2 * MIB),
            model(Op.REMOTE, load, 4 * MIB))
    leader.disable()
    task.stream(load, 8 * MIB)
    machine.settle()

    [[members, enabled, running, *values]] = leader.raw()
    expected = {OCCUPANCY: MIB, LOCAL: 3 * MIB, TOTAL: 7 * MIB}
    assert members == 2 and running == enabled > 0
    assert values == [expected[config] for config in configs]

    leader.reset(IOC_FLAG_GROUP)
    [[_, _, _, *values]] = leader.raw()
    assert not any(value for value, config in zip(values, configs) if config != OCCUPANCY)


@slow
@pytest.mark.parametrize("mover", ["itself", "another"])
def test_a_running_task_changes_rmid_as_it_moves(machine, mover):
    """It has no event of its own, and no context switch comes between the move and the traffic."""
    a, b = machine.cgroup("a"), machine.cgroup("b")
    in_a, in_b = machine.open(TOTAL, a), machine.open(TOTAL, b)
    task, load = machine.spawn(a, cpu=3), machine.workload()
    if mover == "itself":
        task.do(("write", b / "cgroup.procs", 0), model(Op.BYPASS, load, MIB))
    else:
        task.call("spin", 1)
        machine.write(b / "cgroup.procs", task.pid)
        task.do(model(Op.BYPASS, load, MIB), ("spin", 0))
    machine.settle()
    exact(in_a.read(), 0)
    exact(in_b.read(), MIB)


@slow
def test_a_closed_process_event_hands_on_what_it_had_not_reported(machine):
    leader, load = machine.spawn(), machine.workload()
    carrier, follower = [machine.open(TOTAL | PROCESS, task) for task in (leader, leader.thread())]
    leader.bypass(load, MIB)
    machine.settle()
    exact(carrier.read(), MIB)
    leader.bypass(load, 2 * MIB)
    machine.settle()
    exact(follower.read(), 0)
    carrier.close()
    leader.bypass(load, 4 * MIB)
    machine.settle()
    exact(follower.read(), 6 * MIB)


@slow
@pytest.mark.on(setups.Setup(programs=("sibling.c",)))
def test_a_sibling_that_is_opened_while_its_leader_is_enabled_starts_with_it(machine):
    machine.open(TOTAL, None)
    late, trials = map(int, machine.run(f"sibling {machine.pmu_type}").split())
    assert late == 0 < trials


@slow
def test_a_sibling_starts_when_its_disabled_leader_is_closed(machine):
    task = machine.spawn()
    leader = machine.open(OCCUPANCY, task, Flag.DISABLED)
    total = machine.open(TOTAL, task, leader=leader)
    leader.close()
    task.bypass(machine.workload(), MIB)
    machine.settle()
    exact(total.read(), MIB)
