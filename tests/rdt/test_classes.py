# SPDX-License-Identifier: GPL-2.0
"""Tasks in resctrl's groups: perf measures them, and resctrl goes on as if it did not."""

import pytest

from rdt import crowd, perf, setups
from rdt.actor import EVENTS, OCCUPANCY, PROCESS, TOTAL, Flag, model, read_all
from rdt.crowd import Load
from rdt.hardware import ANY, MIB, Op
from rdt.judge import exact, honest_bandwidth, honest_occupancy
from rdt.machine import LIMBO_MS, RESCTRL

slow = pytest.mark.slow

# A target is measured this long after it has joined a group.
JOIN_MS = 2000
CLASS_CPU = 1


def figures(machine, *groups):
    return [[machine.resctrl_read(event, group) for event in EVENTS] for group in groups]


def growth(before, after):
    return [[new - old for old, new in zip(*pair)] for pair in zip(before, after)]


def make_pod(machine):
    """Two containers on the CPU that a class may own, and a third that stays outside it."""
    pod = machine.cgroup("pod")
    cgroups = [machine.cgroup(f"pod/{name}") for name in "abc"]
    return [pod, *cgroups], [machine.spawn(cgroup, cpu)
                             for cgroup, cpu in zip(cgroups, (CLASS_CPU, CLASS_CPU, 0))]


def classify(machine, kind, tasks):
    if kind == "cpu":
        group = machine.resctrl_group("class")
        machine.write(group / "cpus_list", CLASS_CPU)
        return group
    if kind == "nested":
        machine.resctrl_group("class", *tasks)
    names = {"control": "class", "monitor": "mon_groups/m", "nested": "class/mon_groups/m"}
    return machine.resctrl_group(names[kind], *tasks)


@pytest.mark.parametrize("kind, first", [
    pytest.param(kind, first, marks=[] if (kind, first) == ("control", "open") else slow)
    for kind in ("control", "monitor", "nested", "cpu") for first in ("open", "join")])
def test_containers_that_share_a_class(machine, kind, first):
    machine.mount_resctrl()
    cgroups, tasks = make_pod(machine)
    if first == "join":
        group = classify(machine, kind, tasks[:2])
    totals, gauges = ([machine.open(event, target) for target in (None, *cgroups)]
                      for event in (TOTAL, OCCUPANCY))
    if first == "open":
        group = classify(machine, kind, tasks[:2])
    for task in tasks:
        task.pace(Op.BYPASS, machine.workload(), 0, period_ms=100)
    machine.sleep(JOIN_MS)

    before, start = read_all(totals), figures(machine, group, RESCTRL)
    for task, size in zip(tasks, (2, 3, 1)):
        task.touch(machine.workload(), size * MIB)
    machine.settle()
    for old, new, held, size in zip(before, read_all(totals), read_all(gauges), (6, 6, 2, 3, 1)):
        exact(new - old, size * MIB)
        exact(held, size * MIB)
    # The default group's files include its monitor groups.
    in_root = 6 if kind == "monitor" else 1
    assert growth(start, figures(machine, group, RESCTRL)) == [[5 * MIB] * 3, [in_root * MIB] * 3]


@slow
def test_perf_stat_on_a_shared_class(machine):
    machine.mount_resctrl()
    _, tasks = make_pod(machine)
    classify(machine, "control", tasks[:2])
    traffic = [task.posting(model(Op.TOUCH, machine.workload(), size * MIB))
               for task, size in zip(tasks, (2, 3, 1))]
    table, _ = perf.stat(machine, f"-a -e {perf.ALL_EVENTS} --for-each-cgroup '^pod.*'",
                         ("sleep", JOIN_MS), *traffic, ("sleep", 500))
    for name, size in ("pod/a", 2), ("pod/b", 3), ("pod/c", 1), ("pod", 6):
        assert perf.sizes(table, name) == [size * MIB] * 3


@slow
@pytest.mark.parametrize("bit, flags, size", [(0, Flag.NONE, 1), (0, Flag.INHERIT, 7),
                                              (PROCESS, Flag.NONE, 3)],
                         ids=["thread", "family", "process"])
def test_a_task_target_in_a_shared_class(machine, bit, flags, size):
    machine.mount_resctrl()
    task, other = machine.spawn(), machine.spawn()
    total, occupancy = (machine.open(event | bit, task, flags) for event in (TOTAL, OCCUPANCY))
    group = machine.resctrl_group("class", task, other)
    actors = task, task.thread(), task.fork(), other
    machine.sleep(JOIN_MS)
    before = total.read()
    for i, actor in enumerate(actors):
        actor.touch(machine.workload(), MIB << i)
    machine.settle()
    exact(total.read() - before, size * MIB)
    exact(occupancy.read(), size * MIB)
    assert figures(machine, group) == [[15 * MIB] * 3]


@slow
def test_a_cgroup_that_spans_classes(machine):
    machine.mount_resctrl()
    pod = machine.cgroup("pod")
    events = [machine.open(event, pod) for event in EVENTS]
    tasks = [machine.spawn(pod, cpu) for cpu in (0, 1, 2)]
    stranger = machine.spawn()
    groups = [machine.resctrl_group("one", tasks[0], stranger),
              machine.resctrl_group("two", tasks[1])]
    machine.sleep(JOIN_MS)
    for i, task in enumerate([*tasks, stranger]):
        task.touch(machine.workload(), MIB << i)
    machine.settle()
    for reading in read_all(events):
        exact(reading, 7 * MIB)
    assert figures(machine, *groups) == [[9 * MIB] * 3, [2 * MIB] * 3]


@slow
def test_closids_masks_and_figures_are_as_without_perf(machine):
    def story(monitored):
        machine.mount_resctrl()
        cgroups, tasks = make_pod(machine)
        limited = machine.resctrl_group("limited", *tasks[:2])
        machine.allocate(limited, "L3", "c000")
        groups = RESCTRL, limited, machine.resctrl_group("limited/mon_groups/m", tasks[1])
        events = [machine.open(event, cgroup) for event in EVENTS for cgroup in cgroups
                  if monitored]
        machine.sleep(JOIN_MS)
        start = figures(machine, *groups)
        tasks[2].touch(machine.workload(), 20 * MIB)
        tasks[0].stream(machine.workload(), 50 * MIB)
        tasks[1].do(model(Op.STREAM, machine.workload(), MIB),
                    model(Op.REMOTE, machine.workload(), 2 * MIB))
        seen = [[task.assoc()[0] for task in tasks], growth(start, figures(machine, *groups))]
        for event in events:
            event.close()
        machine.sleep(LIMBO_MS)
        seen.append(growth(start, figures(machine, *groups)))
        machine.reset()
        return seen

    sizes = [[size * MIB for size in group] for group in ((20, 20, 20), (4, 53, 51), (1, 3, 1))]
    assert story(monitored=True) == story(monitored=False) == [[1, 1, 0], sizes, sizes]


@slow
@pytest.mark.parametrize("kind", ["control", "nested"])
def test_watching_a_class_does_not_lift_its_throttle(machine, kind):
    machine.mount_resctrl("mba_MBps")
    cgroups, tasks = make_pod(machine)
    classify(machine, kind, tasks[:2])
    machine.allocate(RESCTRL / "class", "MB", 350)
    loads = machine.workload(), machine.workload()
    for task, load in zip(tasks, loads):
        task.pace(Op.BYPASS, load, 10 * MIB, period_ms=20)

    def rate(seconds):
        looks = [model(Op.TOTAL, load, ANY) for load in loads]
        [a], [b], _, [c], [d] = machine.root.do(*looks, ("sleep", seconds * 1000), *looks)
        return (c + d - a - b) / seconds

    machine.sleep(12_000)
    # Of 1,000 MiB a second, in steps of a tenth.
    throttled = pytest.approx(300 * MIB, rel=0.01)
    assert rate(5) == throttled
    events = [machine.open(TOTAL, cgroup) for cgroup in cgroups[1:3]]
    assert rate(5) == throttled
    first, last = crowd.sample(machine, events, 1, 5000)
    for event, load in zip(events, loads):
        assert (last[event] - first[event]).whole
        assert crowd.error(first, last, event, load) < 0.01
        event.close()
    assert rate(5) == throttled


@slow
def test_the_victim_recovers_once_the_neighbour_is_limited(machine):
    machine.mount_resctrl()
    web, batch = crowd.containers(machine, ["pod/web", "pod/batch"], cpus=[0, 1])
    events = crowd.open_all(machine, [OCCUPANCY, TOTAL], [web.cgroup, batch.cgroup])

    def lap():
        before = read_all(list(events.values()))
        web.task.touch(web.workload, 12 * MIB)
        batch.task.stream(batch.workload, 40 * MIB)
        machine.settle()
        seen = [new if config == OCCUPANCY else new - old for (_, config), old, new
                in zip(events, before, read_all(list(events.values())))]
        assert all(reading.whole for reading in seen), seen
        return [reading.value / MIB for reading in seen]

    assert lap() == lap() == [0, 12, 32, 40]
    machine.allocate(machine.resctrl_group("limited", batch.task), "L3", "f000")
    machine.allocate(RESCTRL, "L3", "0fff")
    machine.sleep(JOIN_MS)
    lap()
    assert lap() == [12, 0, machine.truth(OCCUPANCY, batch.workload) / MIB, 40]


@slow
@pytest.mark.parametrize("change", ["move", "leave", "rmdir", "umount"])
def test_groups_change_under_open_events(machine, change):
    machine.run(f"mount -t resctrl resctrl {RESCTRL}")
    machine.on_reset(f"umount {RESCTRL} 2>/dev/null")
    cgroups, (task, mate, _) = make_pod(machine)
    old, new = machine.resctrl_group("old", task, mate), machine.resctrl_group("new")
    totals, gauges = ([machine.open(event, target) for target in (*cgroups[:2], task)]
                      for event in (TOTAL, OCCUPANCY))
    load = machine.workload()
    machine.sleep(JOIN_MS)
    task.stream(load, MIB)
    machine.settle()
    for held in read_all(gauges):
        exact(held, MIB)

    machine.run({"move": f"echo {task.pid} >{new}/tasks", "rmdir": f"rmdir {old}",
                 "leave": f"echo {task.pid} >{RESCTRL}/tasks",
                 "umount": f"umount {RESCTRL}"}[change])
    task.do(model(Op.STREAM, load, 2 * MIB), ("sleep", JOIN_MS))
    before = read_all(totals)
    task.stream(load, 4 * MIB)
    machine.settle()
    for start, end, held in zip(before, read_all(totals), read_all(gauges)):
        honest_bandwidth(start, 3 * MIB)
        exact(end - start, 4 * MIB)
        honest_occupancy(held, 7 * MIB)

    assert task.assoc()[0] == (2 if change == "move" else 0)
    if change in ("move", "leave"):
        moved = 6 * MIB if change == "move" else 0
        assert figures(machine, old, new) == [[MIB] * 3, [moved] * 3]


@slow
@pytest.mark.on(setups.FEW_RMIDS)
def test_a_new_group_inherits_nothing_from_the_last_on_its_rmid(machine):
    machine.mount_resctrl()
    cgroups, tasks = make_pod(machine)
    totals = [machine.open(TOTAL, cgroup) for cgroup in cgroups[1:3]]
    for _ in range(machine.hardware.rmids):
        group = machine.resctrl_group("mon_groups/g", *tasks[:2])
        machine.sleep(JOIN_MS)
        assert figures(machine, group) == [[0] * 3]
        before = read_all(totals)
        for task in tasks[:2]:
            task.stream(machine.workload(), MIB)
        assert figures(machine, group) == [[2 * MIB] * 3]
        for start, end in zip(before, read_all(totals)):
            exact(end - start, MIB)
        machine.root.call("rmdir", group)
        machine.flush()


@slow
@pytest.mark.on(setups.NODES[16])
def test_a_full_node_whose_pods_are_all_in_classes(machine):
    machine.mount_resctrl()
    pods = crowd.containers(machine, (f"node/c{i}" for i in range(36)), cpus=[0, 1])
    classes = {machine.resctrl_group(f"class{i}", *(pod.task for pod in pods[i::3])): pods[i::3]
               for i in range(3)}
    node = pods[0].cgroup.parent
    events = crowd.open_all(machine, [TOTAL], [node, *(pod.cgroup for pod in pods)])
    crowd.run(machine, ((pod, [Load(Op.STREAM, (1 + i % 5) * 65_536, 50)])
                        for i, pod in enumerate(pods)))
    machine.sleep(JOIN_MS)
    first, *_, last = crowd.sample(machine, events.values(), 30)
    crowd.run(machine, ((pod, []) for pod in pods))
    machine.settle()

    whole = events[node, TOTAL]
    assert (last[whole] - first[whole]).whole
    assert crowd.error(first, last, whole, *(pod.workload for pod in pods)) < 0.01
    assert max(crowd.error(first, last, events[pod.cgroup, TOTAL], pod.workload)
               for pod in pods) < 0.1
    for group, members in classes.items():
        # A lease passes between groups when it is as clean as resctrl wants a new group's to be.
        [[lines, *traffic]] = figures(machine, group)
        held, *moved = (machine.truth(event, *(pod.workload for pod in members))
                        for event in EVENTS)
        assert traffic == moved
        assert abs(lines - held) <= machine.hardware.cache_bytes // machine.hardware.rmids


@slow
def test_a_class_keeps_the_few_lines_of_each_container_after_the_close(machine):
    machine.mount_resctrl()
    pods = crowd.containers(machine, (f"c{i}" for i in range(8)), cpus=[0])
    group = machine.resctrl_group("class", *(pod.task for pod in pods))
    events = [machine.open(TOTAL, pod.cgroup) for pod in pods]
    for pod in pods:
        pod.task.touch(pod.workload, MIB // 4)
    for event in events:
        event.close()
    machine.sleep(LIMBO_MS)
    assert machine.resctrl_read(OCCUPANCY, group) == 2 * MIB
