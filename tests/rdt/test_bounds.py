# SPDX-License-Identifier: GPL-2.0
"""The _min and _max events: the truth lies between them, whoever holds the RMIDs."""

import itertools
import statistics

import pytest

from rdt import crowd, setups
from rdt.actor import EVENTS, OCCUPANCY, TOTAL, Format, model
from rdt.bounds import BOUNDS, MAX, MIN, NAMES
from rdt.crowd import Load
from rdt.hardware import MIB, Eviction, Fault, Op, WriteBacks
from rdt.judge import exact
from rdt.scene import MB, Scene, kubepods, lines, steady

NODE = setups.NODES[16]
# Loads rest around each sample, which therefore has one truth, to the byte.
WORK_MS = 700
SECONDS = 20

pytestmark = pytest.mark.on(NODE)
slow = pytest.mark.slow


def any_loads(scene):
    """Nothing, or one or two loads of any kind, of which a few are large."""
    dice, loads = scene.dice, []
    for op in dice.sample([Op.TOUCH, Op.WRITE, Op.STREAM, Op.WRITE_STREAM, Op.BYPASS, Op.REMOTE],
                          dice.randrange(3)):
        largest = 8 * MIB if op in (Op.TOUCH, Op.WRITE) else 2 * MIB
        # Remote traffic is spread over the nodes, and a counter shows only whole units.
        nodes = scene.machine.hardware.snc
        size = lines(largest * dice.random() ** 4) * (nodes if op == Op.REMOTE else 1)
        loads.append(Load(op, size, dice.randrange(60, 400),
                          dice.randrange(nodes), dice.randrange(100),
                          on_ms=WORK_MS - 100))
    return loads


def commotion(scene, seconds):
    """Cues for each second's work. In each, one container in five changes its loads or its CPU."""
    plan = {one: any_loads(scene) for one in scene.containers}
    cues = {}
    for second in range(seconds):
        changed = scene.dice.sample(scene.containers, len(plan) // 5)
        plan |= {one: any_loads(scene) for one in changed[1:]}
        cues[second] = [changed[0].task.posting(("pin", scene.dice.choice(scene.cpus))),
                        *(one.running(*loads) for one, loads in plan.items() if loads)]
    return cues


def check_bounds(scene, samples):
    """Returns the share of the pairs that do not meet."""
    apart = []
    for (start, end), cgroup, config in itertools.product(itertools.pairwise(samples),
                                                          scene.cgroups, EVENTS):
        assert end.before == end.after and not end.errors
        low, high = (end[scene.events[cgroup, config | side]] for side in (MIN, MAX))
        assert low.whole and high.whole, (cgroup, low, high)
        truth = end.truth(config, *scene.workloads(cgroup))
        if config != OCCUPANCY:
            low -= start[scene.events[cgroup, config | MIN]]
            high -= start[scene.events[cgroup, config | MAX]]
            truth = scene.moved(start, end, cgroup, config)
        assert 0 <= low.value <= truth <= high.value, \
            f"{NAMES[config]} of {cgroup} in second {samples.index(end)}"
        apart.append(low.value < high.value)
    return statistics.mean(apart)


def agitate(scene, seconds=SECONDS):
    """Warm the cache, open every event, and check the bounds in each second."""
    scene.populate(kubepods(2, 12, 3))
    scene.machine.root.do(*commotion(scene, 1)[0], ("sleep", 1000))
    scene.monitor((*EVENTS, *BOUNDS))
    samples = scene.sample(seconds, cues=commotion(scene, seconds))
    apart = check_bounds(scene, samples)
    print(f"{apart:.0%} of the pairs are apart")
    return samples, apart


@pytest.mark.parametrize("machine, seed, cpus", [
    pytest.param(NODE, 1, (0, 1), id="one-cache"),
    pytest.param(NODE, 2, (0, 1, 2), id="two-caches", marks=slow),
    pytest.param(NODE.but(eviction=Eviction.RANDOM), 3, (0, 1, 2), id="random", marks=slow),
    pytest.param(NODE.but(eviction=Eviction.BIMODAL, write_backs=WriteBacks.EVICTOR), 4, (0, 1, 2),
                 id="bimodal-evictor", marks=slow),
    pytest.param(setups.SNCS[2].but(rmids=64), 5, (0, 1, 2), id="snc", marks=slow),
    pytest.param(setups.ROME, 6, (0, 1, 2), id="rome", marks=slow)], indirect=["machine"])
def test_the_truth_is_between_the_bounds(machine, seed, cpus):
    scene = Scene(machine, seed, cpus)
    samples, apart = agitate(scene, 8 if seed == 1 else SECONDS)
    assert apart > 0
    for sample, cgroup in itertools.product(samples, scene.cgroups):
        scene.occupancy(sample, cgroup, unseen=2 * (machine.hardware.cache_bytes // 10))


@slow
def test_the_bounds_hold_when_resctrl_has_every_rmid(machine):
    machine.mount_resctrl()
    for i in range(machine.hardware.rmids - 1):
        machine.resctrl_group(f"mon_groups/g{i}")
    scene = Scene(machine, 7, (0, 1, 2))
    samples, _ = agitate(scene, 8)
    assert samples[-1][scene.events[scene.cgroups[0], TOTAL | MIN]].value == 0


@slow
@pytest.mark.parametrize("seed", [1, 2])
def test_the_bounds_meet_while_rmids_suffice(machine, seed):
    scene = Scene(machine, seed, (0, 1, 2, 3))
    scene.populate(kubepods(1, 4, 2))
    scene.monitor((*EVENTS, *BOUNDS))
    samples = scene.sample(10, cues=commotion(scene, 10))
    assert samples[-1].truth(TOTAL, *machine.workloads) > machine.hardware.cache_bytes
    for sample, ((cgroup, config), event) in itertools.product(samples[1:], scene.events.items()):
        exact(sample[event], sample.truth(config & ~(MIN | MAX), *scene.workloads(cgroup)))


@slow
def test_a_warm_start_is_between_resctrls_figure_and_the_upper_bound(machine):
    scene = Scene(machine, 1)
    hog, twin = scene.populate(2)
    machine.mount_resctrl()
    for one in hog, twin:
        one.task.touch(one.workload, 10 * MIB)
    group = machine.resctrl_group("mon_groups/twin", twin.task)
    low, high = (machine.open(OCCUPANCY | side, hog.cgroup) for side in (MIN, MAX))
    for size in 10 * MIB, 13 * MIB:
        for one in hog, twin:
            one.task.touch(one.workload, size)
        machine.sleep(2000)
        exact(low.read(), machine.resctrl_read(OCCUPANCY, group))
        assert low.read().value == size - 10 * MIB
        assert high.read().whole and size <= high.read().value <= size + 10 * MIB


@slow
def test_bounds_form_groups_with_no_times_and_need_no_pin(machine):
    scene = Scene(machine, 1)
    containers = scene.populate(24)
    options = {"read_format": Format.GROUP, "cpus": [0]}
    leaders = [machine.open(BOUNDS[0], one.cgroup, **options) for one in containers]
    for one, leader in zip(containers, leaders):
        for config in BOUNDS[1:]:
            machine.open(config, one.cgroup, leader=leader, **options)
    alone = crowd.open_all(machine, BOUNDS, scene.cgroups, read_format=Format.NO_TIMES, cpus=[0])
    machine.root.do(*scene.murmur(containers, on_ms=4000), ("sleep", 4500))

    apart = 0
    for one, leader in zip(containers, leaders):
        [[count, *grouped]] = leader.raw()
        singly = [result[0] for result in machine.collector.do(
            *(verb for config in BOUNDS for verb in alone[one.cgroup, config].reading()))]
        assert count == len(BOUNDS)
        for values, (i, config) in itertools.product((grouped, singly), enumerate(EVENTS)):
            low, high = values[2 * i:2 * i + 2]
            assert low <= machine.truth(config, one.workload) <= high
            apart += low < high
    assert apart


@slow
def test_perf_prints_the_bounds_unscaled(machine):
    scene = Scene(machine, 2)
    containers = scene.populate(24)
    group = ",".join(NAMES[config] for config in BOUNDS)
    run = scene.stat(f"-a -e '{{{group}}}' --for-each-cgroup '^c[0-9]'", 4500,
                     {0: scene.murmur(containers, on_ms=4000)})
    for one, config in itertools.product(containers, EVENTS):
        [low], [high] = (run.rows(one.cgroup, NAMES[config | side]) for side in (MIN, MAX))
        assert low.percent == high.percent == 100
        assert low.size <= run.truth(one.cgroup, config) <= high.size
        assert low.unit == high.unit == ("Bytes" if config == OCCUPANCY else "MB")


@slow
@pytest.mark.parametrize("config", BOUNDS, ids=[NAMES[config].split("/")[1] for config in BOUNDS])
def test_a_hardware_error_is_a_gap_in_a_bound(machine, config):
    pod = machine.cgroup("pod")
    event, task = machine.open(config, pod, cpus=[0]), machine.spawn(pod)
    task.touch(machine.workload(), MIB)
    machine.settle()
    exact(event.read(), MIB)
    machine.fault(Fault.ERROR)
    task.do(model(Op.TOUCH, machine.workload(), MIB), ("sleep", 2000))
    assert event.read().flagged


@slow
@pytest.mark.parametrize("seed, names", [(1, 100), (2, kubepods(3, 48, 2))], ids=["flat", "pods"])
def test_upper_bounds_clear_the_quiet_containers(machine, seed, names):
    scene = Scene(machine, seed)
    loud, *rest = scene.populate(names)
    scene.monitor((OCCUPANCY, TOTAL, OCCUPANCY | MIN, OCCUPANCY | MAX, TOTAL | MIN, TOTAL | MAX))
    samples = scene.sample(18, cues={0: scene.murmur([loud, *rest]),
                                     3: [loud.running(steady(Op.STREAM, 65 * MB))]})[8:]

    def held(one, side):
        return [sample[scene.events[one.cgroup, OCCUPANCY | side]].value for sample in samples[1:]]

    def moved(one, side):
        return [step.value for step in scene.steps(samples, one.cgroup, TOTAL | side)]

    truths = {held: [samples[-1].truth(OCCUPANCY, one.workload) for one in rest],
              moved: [scene.moved(*samples[-2:], one.cgroup) for one in rest]}
    for figure, truth in truths.items():
        highs = [high for one in rest for high in figure(one, MAX)]
        print(f"MB {figure.__name__}: a quiet one's upper bound is "
              f"{statistics.median(highs) / MB:.2f} in the median and {max(highs) / MB:.2f} at "
              f"worst, for {statistics.median(truth) / MB:.2f} and {sum(truth) / MB:.2f} in all; "
              f"the loud one's lower bound is at least {min(figure(loud, MIN)) / MB:.1f}")
    for figure in truths:
        for low, *highs in zip(figure(loud, MIN), *(figure(one, MAX) for one in rest)):
            assert max(highs) < low, figure.__name__
