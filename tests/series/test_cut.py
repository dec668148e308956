# SPDX-License-Identifier: GPL-2.0
"""Each patch can be read in one go, and a maintainer can stop after any."""

import re
from pathlib import Path

import pytest

from rdt import setups
from rdt.actor import OCCUPANCY, TOTAL, read_all
from rdt.bounds import MAX, MIN
from rdt.hardware import MIB, Op
from rdt.judge import exact
from rdt.machine import Machine
from stack import MAIN, git, shell

DRIVER = "arch/x86/events/intel/cqm"
NOT_TESTS = (":^*/tests/*", ":^tools/testing")


def adding(name):
    """The number of the patch that adds a file of the driver."""
    [number] = (number for number, patch in enumerate(MAIN, 1)
                if f" create mode 100644 {DRIVER}/{name}\n" in patch.read_text())
    return number


def commit(series, number):
    return git(series, "rev-list", "--reverse", "base..").split()[number - 1]


def lines_added(series, number, *paths):
    counts = git(series, "show", "--format=", "--numstat", commit(series, number), "--", *paths,
                 *NOT_TESTS)
    return sum(map(int, re.findall(r"^\d+", counts, flags=re.MULTILINE)))


def test_no_patch_adds_over_700_lines(series):
    sizes = {patch.name: lines_added(series, number, ".") for number, patch in enumerate(MAIN, 1)}
    assert 0 < min(sizes.values()) and max(sizes.values()) <= 700, sizes


def test_the_first_event_comes_within_2000_lines(series):
    numbers = range(1, adding("perf/pmu.c") + 1)
    assert 0 < sum(lines_added(series, number, DRIVER) for number in numbers) <= 2000


def touching(machine, target, task):
    """What a total's event, its bounds and the occupancy say of 3 MiB."""
    events = [machine.open(event, target) for event in (TOTAL, TOTAL | MIN, TOTAL | MAX, OCCUPANCY)]
    task.touch(machine.workload(), 3 * MIB)
    machine.spawn(cpu=1).bypass(machine.workload(), MIB)
    machine.settle()
    return read_all(events)


def check_system(machine):
    events = [machine.open(event, None) for event in (TOTAL, OCCUPANCY)]
    machine.spawn().touch(machine.workload(), 3 * MIB)
    machine.settle()
    for reading in read_all(events):
        exact(reading, 3 * MIB)


def check_bounds(machine):
    pod = machine.cgroup("pod")
    _, least, most, _ = touching(machine, pod, machine.spawn(pod))
    assert least.value <= 3 * MIB <= most.value <= 4 * MIB


def check_leases(machine):
    pod = machine.cgroup("pod")
    for reading in touching(machine, pod, machine.spawn(pod)):
        exact(reading, 3 * MIB)


def check_rotation(machine):
    """Eight steady loads on four leases, once each has had a turn."""
    pods = [machine.cgroup(f"pod{i}") for i in range(8)]
    events = [machine.open(TOTAL, pod) for pod in pods]
    loads = [machine.workload() for _ in pods]
    for i, (pod, load) in enumerate(zip(pods, loads)):
        machine.spawn(pod).pace(Op.BYPASS, load, (4 + i) * MIB // 16, period_ms=50)

    machine.sleep(10_000)
    readings, truths = read_all(events), [machine.truth(TOTAL, load) for load in loads]
    machine.sleep(20_000)
    for start, end, truth, load in zip(readings, read_all(events), truths, loads):
        assert (end - start).scaled == pytest.approx(machine.truth(TOTAL, load) - truth, rel=0.05)


def check_tasks(machine):
    task = machine.spawn()
    total, *_, occupancy = touching(machine, task, task)
    exact(total, 3 * MIB)
    exact(occupancy, 3 * MIB)


# Each holds from the patch that adds the file.
CHECKS = {"perf/pmu.c": check_system, "machine/cgroup.c": check_bounds,
          "core/lease.c": check_leases, "core/guess.c": check_rotation, "perf/task.c": check_tasks}


@pytest.mark.slow
@pytest.mark.parametrize("number", range(adding("perf/pmu.c"), len(MAIN) + 1))
def test_each_patch_leaves_a_working_pmu(series, number):
    image = Path(shell(f'scripts/build.sh "$(checkout stage {commit(series, number)})" x86'))
    with Machine(image, setups.FEW_RMIDS.hardware) as machine:
        for name, check in CHECKS.items():
            if adding(name) <= number:
                check(machine)
                machine.reset()
        machine.check_log()
