# SPDX-License-Identifier: GPL-2.0
"""An operator's questions on a node with 16 leases and default settings.

Each test prints its figures, which "pytest -rP" shows.
"""

import itertools
import signal

import pytest

from rdt import crowd, perf, setups
from rdt.actor import OCCUPANCY, TOTAL, Attr, Flag, Reading, each, model, parse_reply, words
from rdt.bounds import MAX, MIN
from rdt.crowd import Load
from rdt.hardware import ANY, MIB, Eviction, Op
from rdt.judge import exact
from rdt.machine import CGROUPS, LIMBO_MS, STALE_MS
from rdt.scene import MB, Scene, judge_occupancy, kubepods, lines, steady

NODE = setups.NODES[16]
RANDOM = NODE.but(eviction=Eviction.RANDOM)
# Each cache has its own RMIDs, so containers that share one are the harder case.
ONE_CACHE, BOTH_CACHES = (0, 1), (0, 1, 2, 3)
BOTH_EVENTS = f"{perf.NAMES[OCCUPANCY]},{perf.NAMES[TOTAL]}"

slow = pytest.mark.slow


def arranged(quick=False, second=BOTH_CACHES):
    """Run a test on three scenes. With `quick`, the first is part of "make test"."""
    return pytest.mark.parametrize("machine, seed, cpus", [
        pytest.param(NODE, 1, ONE_CACHE, id="seed1", marks=() if quick else slow),
        pytest.param(NODE, 2, second, id="seed2", marks=slow),
        pytest.param(RANDOM, 3, ONE_CACHE, id="seed3", marks=slow)], indirect=["machine"])


@pytest.fixture
def scene(machine, seed, cpus):
    return Scene(machine, seed, cpus)


def hot(scene, least_mib, most_mib):
    """A working set that stays in the cache, and some traffic that leaves the cache alone."""
    period_ms = scene.dice.randrange(80, 160)
    return [Load(Op.TOUCH, lines(scene.dice.uniform(least_mib, most_mib) * MIB), period_ms),
            steady(Op.BYPASS, scene.dice.uniform(1, 3) * MB, period_ms)]


def always_exact(scene, samples, containers):
    return [one for one in containers if all(
        [scene.occupancy(sample, one.cgroup) == sample.truth(OCCUPANCY, one.workload) > 0
         for sample in samples])]


@arranged(quick=True)
def test_perf_names_the_streamer_among_96_containers(scene):
    loud, *rest = scene.populate(kubepods(3, 48, 2))
    start, end = scene.dice.randrange(3000, 5000), 12_000
    stream = steady(Op.STREAM, 65 * MB, start_ms=start, on_ms=end - start)
    run = scene.stat(f"-a -I 1000 -e {BOTH_EVENTS} --for-each-cgroup '^kubepods.*'", end + 600,
                     {0: [loud.running(*scene.quiet(end), stream), *scene.murmur(rest, on_ms=end)]})

    *family, top = loud.cgroup, *loud.cgroup.parents[:3]
    errors = [run.errors(cgroup, start + 2000, end) for cgroup in family]
    totals = run.rows(top, perf.NAMES[TOTAL])
    seen = sum(row.size or 0 for row in run.rows(loud.cgroup, perf.NAMES[TOTAL]))
    print(f"{seen / MB:.0f} MB for {run.truth(loud.cgroup, TOTAL) / MB:.0f}; worst second of "
          "container, pod and class:", *(f"{max(one):.1%}" for one in errors))
    assert len({row.cgroup for row in run.table}) == 1 + 3 + 48 + 96
    assert max(map(max, errors)) <= 0.05, errors
    assert [row.percent for row in totals] == [100] * len(totals)
    assert sum(row.size for row in totals) == run.truth(top, TOTAL)
    assert run.rows(top, perf.NAMES[OCCUPANCY])[-1].whole_size == run.truth(top, OCCUPANCY)


def bursts(scene, on_ms):
    """The errors of a minute, by the second and read once, and the share that was measured."""
    loud, *rest = scene.populate(101)
    scene.monitor()
    once = scene.machine.open(TOTAL, loud.cgroup, Flag.DISABLED)
    burst = steady(Op.STREAM, scene.dice.uniform(50, 200) * MB, on_ms=on_ms, off_ms=4000 - on_ms,
                   start_ms=scene.dice.randrange(2900))
    samples = scene.sample(63, cues={
        0: scene.murmur([loud, *rest]), 3: [*once.enabling(), loud.running(*scene.quiet(), burst)],
        63: once.disabling()})[3:]
    truth = scene.moved(samples[0], samples[-1], loud.cgroup)
    steps = scene.steps(samples, loud.cgroup)
    errors = (sum(step.scaled or 0 for step in steps) / truth - 1,
              (once.read().scaled or 0) / truth - 1)
    measured = sum(step.value for step in steps) / truth
    event = scene.events[loud.cgroup, TOTAL]
    rescaled = ((samples[-1][event] - samples[0][event]).scaled or 0) / truth - 1
    print("by the second {:+.1%}, read once {:+.1%};".format(*errors), f"{measured:.0%} measured;",
          f"{rescaled:+.1%} if the sums of the seconds' counts and times are scaled")
    return errors, measured


@arranged()
def test_bursts_of_a_second_among_100_quiet_containers(scene):
    errors, _ = bursts(scene, 1000)
    assert max(map(abs, errors)) <= 0.1


@arranged()
def test_bursts_of_100_ms_are_not_overstated(scene):
    errors, measured = bursts(scene, 100)
    assert max(errors) <= 0.1 and 0 < measured <= 1.001


def streamer_and_victim(scene, own_loads, others_loads):
    """From 5 s after they start: the share of samples in which both are counted, at the least,
    and how far their bounds are apart, at the most, less the quiet containers' hot sets."""
    streamer, victim, *rest = scene.populate(scene.dice.randrange(60, 100))
    scene.monitor()
    scene.monitor((OCCUPANCY | MIN, OCCUPANCY | MAX), [streamer.cgroup, victim.cgroup])
    size = lines(scene.dice.uniform(6, 12) * MIB)
    loads = {streamer: own_loads(), victim: own_loads(), **{one: others_loads() for one in rest}}
    hot_sets = sum(load.size for load in itertools.chain(*loads.values()) if load.op == Op.TOUCH)
    crowd_starts = [one.running(*its) for one, its in loads.items()]
    samples = scene.sample(46, 500, {0: crowd_starts, 6: [
        streamer.running(steady(Op.STREAM, scene.dice.uniform(65, 130) * MB)),
        victim.running(Load(Op.TOUCH, size, scene.dice.randrange(600, 900)))]})

    assert scene.moved(samples[16], samples[-1], victim.cgroup) > 5 * size
    counted = {one: [scene.occupancy(sample, one.cgroup) is not None for sample in samples]
               for one in scene.containers}
    shares = [sum(counted[one][16:]) / len(samples[16:]) for one in (streamer, victim)]
    apart = max(sample[scene.events[one.cgroup, OCCUPANCY | MAX]].value -
                sample[scene.events[one.cgroup, OCCUPANCY | MIN]].value
                for one in (streamer, victim) for sample in samples[16:])
    print("streamer counted in {:.0%} of samples, victim in {:.0%};".format(*shares),
          f"bounds at most {apart / MIB:.1f} MiB apart, beside hot sets of {hot_sets / MIB:.1f}")
    return min(shares), apart - hot_sets


@pytest.mark.parametrize("hot_sets", [False, True], ids=["streams", "hot-sets"])
@arranged(second=ONE_CACHE)
def test_the_occupancy_of_a_streamer_and_its_victim(scene, hot_sets):
    def streams():
        return scene.quiet()[1:]

    share, _ = streamer_and_victim(scene, *((list, scene.quiet) if hot_sets else (streams,) * 2))
    assert share >= 0.9


@arranged(second=ONE_CACHE)
def test_a_streamer_and_its_victim_that_ran_while_the_hot_sets_were_filled(scene):
    """Nothing can prove that those lines are not theirs. No others may stay in doubt."""
    share, beyond_hot_sets = streamer_and_victim(scene, scene.quiet, scene.quiet)
    assert share >= 0.9 or beyond_hot_sets <= 0


@arranged(second=ONE_CACHE)
def test_a_throttled_streamer_is_found_among_busy_neighbours(scene):
    """It runs for 30 ms in every 100, as under a CPU quota, and so do they at other times."""
    loud, *rest = scene.populate(scene.dice.randrange(60, 100))
    scene.monitor()
    busy = [one.running(steady(Op.STREAM, scene.dice.uniform(0.5, 4) * MB,
                               scene.dice.randrange(100, 400), start_ms=scene.dice.randrange(400)))
            for one in (loud, *rest)]
    stream = steady(Op.STREAM, scene.dice.uniform(200, 400) * MB, on_ms=30, off_ms=70)
    samples = scene.sample(12, cues={0: busy, 6: [loud.running(stream)]})

    steps = scene.steps(samples, loud.cgroup)[6:]
    missed = 6 * (1 - sum(step.value for step in steps) /
                  scene.moved(samples[6], samples[-1], loud.cgroup))
    print(f"found after {missed:.2f} s")
    assert missed <= 1


@arranged(second=ONE_CACHE)
def test_one_hot_container_too_many(scene):
    containers = scene.populate(17)
    scene.monitor()
    samples = scene.sample(30, cues={0: [one.running(*hot(scene, 1.2, 1.8)) for one in containers]})
    stayed = always_exact(scene, samples[1:], containers)
    turns = [sum(step.running > 0 and step.value > 0 for step in scene.steps(samples, one.cgroup))
             for one in containers]
    print(f"{len(stayed)} stay exact; each has bandwidth in at least {min(turns)} seconds of 30")
    assert len(stayed) >= 12 and min(turns) > 0


@arranged()
def test_perf_on_24_threads_costs_no_container_its_occupancy(scene):
    machine, containers = scene.machine, scene.populate(8)
    scene.monitor()
    server = machine.spawn()
    threads = [server, *(server.thread() for _ in range(23))]
    work = [thread.posting(("pin", cpu), ("pace", Op.TOUCH, machine.workload(),
                                          lines(scene.dice.uniform(0.1, 0.5) * MIB), 50, 0, 0))
            for thread, cpu in zip(threads, itertools.cycle(scene.cpus))]
    machine.run("mkfifo /run/cue")
    machine.on_reset("rm /run/cue")
    machine.run(f"(cat /run/cue; {perf.STAT} -e {BOTH_EVENTS} -p {server.pid} -- "
                f"actor sleep 200 {words(work)} sleep 2800) >/dev/null &")
    samples = scene.sample(14, cues={0: [one.running(*hot(scene, 1.2, 2.2)) for one in containers],
                                     2: [("write", "/run/cue", "go")]})
    machine.run("wait $!")

    stayed = always_exact(scene, samples[1:], containers)
    print(f"{len(stayed)} of 8 stay exact")
    assert samples[8].truth(TOTAL, machine.workloads[-1]) and len(perf.rows(machine)) == 2
    assert len(stayed) == 8


@arranged(second=ONE_CACHE)
def test_a_hot_set_that_was_filled_while_waiting(scene):
    """There are three, far apart in the queue, so that at least one is waiting when it fills."""
    containers = scene.populate(scene.dice.randrange(50, 70))
    subjects = scene.containers[::len(containers) // 3][:3]
    scene.monitor()
    samples = scene.sample(20, cues={0: scene.murmur(containers), 3: [
        one.running(Load(Op.TOUCH, lines(scene.dice.uniform(5, 7) * MIB), 20, start_ms=300),
                    steady(Op.STREAM, 130 * MB, 20, start_ms=2000)) for one in subjects]})

    assert any(scene.steps(samples, one.cgroup)[3].flagged for one in subjects)
    figures = [scene.occupancy(sample, one.cgroup) for sample in samples[4:] for one in subjects]
    print(f"{figures.count(None)} of {len(figures)} not counted, the rest right")


@pytest.mark.parametrize("evictor", ["itself", "unmonitored"])
@arranged(second=(2, 3))
def test_a_hog_that_is_warm_at_the_open(scene, evictor):
    hog, neighbour, other = scene.populate(3)
    small = Load(Op.TOUCH, lines(scene.dice.uniform(1.5, 2.5) * MIB), 50)
    crowd.run(scene.machine, [(hog, [Load(Op.TOUCH, 10 * MIB)]),
                              (other, [steady(Op.STREAM, 5 * MB, 50)])])
    scene.machine.sleep(500)
    scene.monitor(cgroups=[hog.cgroup, neighbour.cgroup])
    stream = steady(Op.STREAM, 130 * MB)
    cooling = [hog.running(), (hog if evictor == "itself" else other).running(stream)]
    samples = scene.sample(40, 250, {0: [neighbour.running(small)], 16: cooling})

    unseen = scene.machine.hardware.cache_bytes // 10
    figures = [scene.occupancy(sample, hog.cgroup, unseen) for sample in samples]
    for sample in samples:
        scene.occupancy(sample, neighbour.cgroup)
    late = max(i for i, figure in enumerate(figures) if figure is None) + 1 - 16
    print(f"counted {late / 4} s after the eviction begins")
    assert figures[0] is None
    # The stream turns the cache over four times a second, and the driver looks once in that.
    assert late / 4 <= 2.5


@slow
@pytest.mark.on(NODE)
def test_new_targets_are_exact_beside_a_warm_hog(machine):
    scene = Scene(machine, 1)
    [hog] = scene.populate(1)
    crowd.run(machine, [(hog, [Load(Op.TOUCH, 20 * MIB)])])
    empty = machine.cgroup("empty")
    events = [machine.open(config, empty) for config in (OCCUPANCY, TOTAL)]
    machine.spawn(empty).touch(machine.workload(), 2 * MIB)
    machine.settle()
    for event in events:
        exact(event.read(), 2 * MIB)
    table, _ = perf.stat(machine, f"-e {BOTH_EVENTS}", ("pin", 0),
                         model(Op.TOUCH, machine.workload(), 3 * MIB))
    assert perf.sizes(table) == [3 * MIB] * 2


@arranged()
def test_a_sleeper_never_reads_zero_with_a_high_running_time(scene):
    containers = scene.populate(scene.dice.randrange(50, 80))
    sleepers, rest = containers[:6], containers[6:]
    scene.monitor()
    once = crowd.open_all(scene.machine, [TOTAL], [one.cgroup for one in sleepers])
    naps = [one.running(steady(Op.STREAM, scene.dice.uniform(5, 100) * MB, on_ms=30,
                               start_ms=scene.dice.randrange(1000, 4000),
                               off_ms=scene.dice.randrange(2000, 9000))) for one in sleepers]
    samples = scene.sample(24, cues={0: [*scene.murmur(rest), *naps],
                                     24: [verb for one in once.values()
                                          for verb in one.disabling()]})

    busy = [event.read() for event in once.values()]
    for one in sleepers:
        busy += [step for step, start, end in zip(scene.steps(samples, one.cgroup), samples,
                                                  samples[1:])
                 if end.truth(TOTAL, one.workload) > start.truth_after(TOTAL, one.workload)]
    zeros = [step.running / step.enabled for step in busy if not step.value]
    print(f"{len(zeros)} of {len(busy)} readings with a burst are zero, and run for at most "
          f"{max(zeros, default=0):.0%}")
    assert len(busy) > 2 * len(sleepers) and max(zeros, default=0) <= 0.05


@pytest.mark.parametrize("interval", ["-I 1000", ""], ids=["intervals", "total"])
@arranged()
def test_quiet_for_80_seconds_and_loud_for_10(scene, interval):
    loud, *rest = scene.populate(scene.dice.randrange(40, 60))
    start = 80_000 + scene.dice.randrange(1000)
    end = start + 10_000
    stream = steady(Op.STREAM, scene.dice.uniform(50, 200) * MB, start_ms=start, on_ms=10_000)
    run = scene.stat(f"-a {interval} -e {perf.NAMES[TOTAL]} --for-each-cgroup '^c[0-9]'",
                     end + 200, {0: [loud.running(*scene.quiet(), stream),
                                     *scene.murmur(rest, every_ms=900)]})

    seen = sum(row.size or 0 for row in run.rows(loud.cgroup, perf.NAMES[TOTAL]))
    error = seen / run.truth(loud.cgroup, TOTAL) - 1
    print(f"off by {error:+.1%}")
    assert abs(error) <= 0.1
    if interval:
        assert max(run.errors(loud.cgroup, start + 1000, end)) <= 0.1


@pytest.mark.parametrize("warm", [False, True], ids=["filled-in-first-run", "filled-before"])
@arranged()
def test_a_collector_restarts(scene, warm):
    machine, containers = scene.machine, scene.populate(14)
    machine.mount_resctrl()
    starts = [one.running(*hot(scene, 1.2, 2)) for one in containers]
    if warm:
        machine.root.do(*starts, ("sleep", 500))

    runs, rmids = [], []
    for _ in range(10):
        collector = machine.root.fork()
        scene.events = crowd.open_all(machine, [OCCUPANCY, TOTAL], scene.cgroups, by=collector)
        _, start, end = scene.sample(2, cues={0: [] if warm or runs else starts})
        runs.append([scene.occupancy(end, one.cgroup) for one in containers])
        assert all(scene.steps([start, end], one.cgroup)[0].whole for one in containers)
        rmids.append({one.task.assoc()[1] for one in containers} if len(runs) in (1, 10) else None)
        collector.kill()
        machine.sleep(scene.dice.choice([0, 500, LIMBO_MS]))

    machine.sleep(LIMBO_MS)
    free = machine.free_rmids()
    print(f"{14 - runs[0].count(None)} counted in the first run and {14 - runs[-1].count(None)} in "
          f"the tenth; then resctrl can make {free} groups")
    assert warm or runs[0] == [end.truth(OCCUPANCY, one.workload) for one in containers]
    assert runs[-1] == runs[0]
    assert len(rmids[-1]) <= len(rmids[0]) and free >= machine.hardware.rmids - 1 - 14


@arranged(second=ONE_CACHE)
def test_a_pod_starts_each_second_and_lives_for_three(scene):
    """Each has two containers, so nine cgroups are monitored at a time."""
    machine, collector, count, life = scene.machine, scene.machine.collector, 24, 3
    tasks = iter(machine.root.forks(2 * count))
    pods = [[crowd.Container(CGROUPS / f"pod{i}" / name, next(tasks), machine.workload())
             for name in "ab"] for i in range(count)]
    machine.on_reset(f"rmdir {CGROUPS}/pod*/[ab] {CGROUPS}/pod* 2>/dev/null")
    attrs = ",".join(str(Attr(machine.pmu_type, config)) for config in (OCCUPANCY, TOTAL))
    # Fill the holes among the descriptors. The next is for a cgroup while its events are opened,
    # and a pod's six events take those of the pod that has just ended.
    first_fd = collector.call(*each(range(10), "file", "/")) + 2

    def cgroups(pod):
        return [pod[0].cgroup.parent, *(one.cgroup for one in pod)]

    def starting(pod):
        verbs = [*(("mkdir", path) for path in cgroups(pod)),
                 ("opens", ",".join(map(str, cgroups(pod))), attrs, 0)]
        for one, cpu in zip(pod, scene.cpus):
            loads = (Load(Op.TOUCH, lines(scene.dice.uniform(0.5, 2) * MIB), on_ms=2500),
                     steady(Op.BYPASS, scene.dice.uniform(1, 10) * MB, 50, on_ms=2500))
            verbs += [("write", one.cgroup / "cgroup.procs", one.task.pid),
                      one.task.posting(("pin", cpu)), one.running(*loads)]
        return verbs

    def ending(pod, fds):
        return [*(("read", fd) for fd in fds),
                *(model(op, one.workload, ANY) for one in pod for op in (Op.RESIDENT, Op.TOTAL)),
                each(fds, "close", "%"), *(("kill", one.task.pid, signal.SIGKILL) for one in pod),
                *(("rmdir", path) for path in reversed(cgroups(pod)))]

    seconds = []
    for i in range(count + life):
        fd = first_fd + i % life * 6
        seconds.append(collector.command(
            *(ending(pods[i - life], range(fd, fd + 6)) if i >= life else []),
            *(starting(pods[i]) if i < count else []), ("sleep", 1000 - STALE_MS)))
    replies = [parse_reply(reply) for reply in machine.run("; ".join(seconds)).splitlines()]
    assert min(result[-1] for reply in replies for result in reply) >= 0

    errors, figures = [], []
    for pod, reply in zip(pods, replies[life:], strict=True):
        readings = [Reading(*result[:-1]) for result in reply[:6]]
        [a_held], [a_moved], [b_held], [b_moved] = reply[6:10]
        truths = a_held + b_held, a_moved + b_moved, a_held, a_moved, b_held, b_moved
        for i, cgroup in zip(range(0, 6, 2), cgroups(pod)):
            errors.append(abs((readings[i + 1].scaled or 0) / truths[i + 1] - 1))
            figures.append(judge_occupancy(machine, readings[i], [truths[i]], label=str(cgroup)))
    print(f"bandwidth of {errors.count(0)} of {len(errors)} exact, and off by {max(errors):.1%} at "
          f"worst; occupancy of {len(figures) - figures.count(None)} counted")
    assert max(errors) <= 0.05, errors
