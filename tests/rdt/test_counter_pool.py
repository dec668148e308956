# SPDX-License-Identifier: GPL-2.0
"""AMD's parts, which have fewer bandwidth counters than RMIDs and do not say how many."""

from dataclasses import replace

import pytest

from rdt import crowd, setups
from rdt.actor import OCCUPANCY, TOTAL, model, parse_reply
from rdt.bounds import MAX
from rdt.crowd import Load
from rdt.hardware import ANY, MIB, Fault, Loser, Op
from rdt.judge import exact, honest_bandwidth
from rdt.machine import CGROUPS, PMU, RESCTRL, STALE_MS

pytestmark = pytest.mark.slow

POOLS = {f"{name}-{loser.name.lower()}": setup.but(loser=loser)
         for name, setup in (("milan", setups.MILAN), ("rome", setups.ROME)) for loser in Loser}
POOLS["rome-reads-zero"] = setups.ROME.but(lazy=False)
# Every RMID has a counter, which can be set to any value, and no read says Unavailable.
SILENT = setups.ROME.but(counters=0, lazy=False)
POLL_MS = 2500


# RMIDs keep their counters after a test, so each needs a machine of its own.
@pytest.mark.parametrize("machine", [replace(setup, shared=False) for setup in POOLS.values()],
                         ids=POOLS, indirect=True)
def test_ninety_busy_cgroups_beside_a_resctrl_group(machine):
    machine.mount_resctrl()
    other, *pods = crowd.containers(machine, ["other", *(f"top/c{i}" for i in range(90))], [0, 1])
    group = machine.resctrl_group("mon_groups/other", other.task)
    parent = machine.open(TOTAL, CGROUPS / "top")
    events = crowd.open_all(machine, [TOTAL], [pod.cgroup for pod in pods])
    crowd.run(machine, [(other, [Load(Op.BYPASS, 65_536, 500)]),
                        *((pod, [Load(Op.BYPASS, (1 + i % 5) * 65_536, 31)])
                          for i, pod in enumerate(pods))])
    start, end = crowd.sample(machine, events.values(), 1, 40_000)
    crowd.run(machine, ((pod, []) for pod in (other, *pods)))
    machine.sleep(POLL_MS)

    of_group = machine.resctrl_domains(TOTAL, group)[0], str(machine.truth(TOTAL, other.workload))
    of_parent = parent.read(), machine.truth(TOTAL, *(pod.workload for pod in pods))
    worst = max(crowd.error(start, end, events[pod.cgroup, TOTAL], pod.workload) for pod in pods)
    print(f"resctrl's group {of_group}, parent {of_parent}, worst child {worst:.1%}")
    assert of_group[0] == of_group[1]
    exact(*of_parent)
    assert worst <= 0.1


@pytest.mark.on(SILENT)
@pytest.mark.parametrize("share", [0.13, 0.5, 0.99])
def test_a_restart_from_far_up_the_range_is_a_gap(machine, share):
    machine.preset(int(share * (1 << machine.hardware.width)))
    machine.mount_resctrl()
    [pod] = crowd.containers(machine, ["pod"], [0])
    total = machine.open(TOTAL, pod.cgroup)
    root_before = machine.resctrl_read(TOTAL)
    pod.task.do(model(Op.BYPASS, pod.workload, MIB), ("sleep", POLL_MS))
    exact(total.read(), MIB)

    pod.task.do(model(Op.BYPASS, pod.workload, MIB), model(Op.PRESET, ANY, ANY, 0),
                model(Op.BYPASS, pod.workload, 4096), ("sleep", POLL_MS))
    after = total.read()
    assert after.flagged, after
    honest_bandwidth(after, 2 * MIB + 4096)
    assert MIB <= machine.resctrl_read(TOTAL) - root_before <= 2 * MIB + 4096

    pod.task.do(model(Op.BYPASS, pod.workload, MIB), ("sleep", STALE_MS))
    exact(total.read() - after, MIB)


@pytest.mark.on(setups.MILAN)
def test_mounting_resctrl_does_not_hide_a_restart(machine):
    """Each mount starts the default group afresh, and so reads the flag of RMID 0."""
    task, load = machine.spawn(), machine.workload()
    system = machine.open(TOTAL, None, by=task)
    machine.sleep(POLL_MS)
    remount = f"mount -t resctrl resctrl {RESCTRL} && umount {RESCTRL}"
    restart = model(Op.FAULT, 0, 0, ANY, Fault.RESTARTED)
    look = ("sleep", 2 * STALE_MS), *system.reading()
    # The new counter passes the old one's last reading, so that only the flag tells.
    task.do(restart, ("sleep", POLL_MS))
    first, second = map(parse_reply, machine.run(f"""
        {task.command(*look, model(Op.BYPASS, load, 8 * MIB), restart)}
        {remount} && {remount}
        {task.command(model(Op.BYPASS, load, 2 * MIB), *look)}""").splitlines())
    honest_bandwidth(system.parse(second[2:]) - system.parse(first[1:-2]), 10 * MIB)


@pytest.mark.on(setups.MILAN)
def test_a_group_that_has_never_run_is_no_gap_in_the_system_s_figure(machine):
    machine.mount_resctrl()
    machine.resctrl_group("mon_groups/empty")
    task, load = machine.spawn(), machine.workload()
    system = machine.open(TOTAL, None)
    task.do(model(Op.BYPASS, load, MIB), ("sleep", POLL_MS))
    exact(system.read(), MIB)


@pytest.mark.on(replace(POOLS["rome-oldest"], shared=False))
def test_a_counter_that_is_lost_and_found_between_two_readings_is_a_gap(machine):
    """Groups that have gone still hold Rome's counters, so a new one takes that of a lease."""
    machine.mount_resctrl()
    [pod] = crowd.containers(machine, ["pod"], [0])
    total = machine.open(TOTAL, pod.cgroup, by=pod.task)
    pod.task.bypass(pod.workload, 4096)
    other = machine.spawn()
    for i in range(machine.hardware.counters - 2):
        group = machine.resctrl_group(f"mon_groups/gone{i}", other)
        other.pin(0)
        machine.run(f"rmdir {group}")
    before = total.read()
    exact(before, 4096)

    machine.resctrl_group("mon_groups/new", other)
    step = model(Op.BYPASS, pod.workload, MIB)
    results = pod.task.do(step, other.posting(("pin", 0)), ("sleep", STALE_MS), step,
                          ("sleep", STALE_MS), *total.reading())
    after = total.parse(results[-len(total.fds):])
    assert (after - before).flagged, after

    machine.sleep(POLL_MS)
    before = total.read()
    pod.task.do(step, ("sleep", POLL_MS))
    exact(total.read() - before, MIB)


@pytest.mark.on(replace(setups.MILAN.but(bmec=True, local_write_backs=False), shared=False))
@pytest.mark.parametrize("sources, most", [(0x7f, 4 * MIB), (0x40, 32 * MIB)],
                         ids=["all", "write-backs"])
def test_the_total_bounds_lines_only_if_it_counts_reads(machine, sources, most):
    machine.mount_resctrl()
    machine.run(f"echo 0={sources:#x} >{RESCTRL}/info/L3_MON/mbm_total_bytes_config")
    machine.tune(PMU / "max_rmids", 0)
    first, second = crowd.containers(machine, ["first", "second"], [0])
    bounds = [machine.open(OCCUPANCY | MAX, pod.cgroup) for pod in (first, second)]
    first.task.stream(first.workload, 32 * MIB)
    machine.sleep(POLL_MS)
    second.task.stream(second.workload, 4 * MIB)
    machine.settle()
    assert machine.truth(OCCUPANCY, second.workload) == 4 * MIB
    exact(bounds[1].read(), most)


@pytest.mark.on(replace(POOLS["milan-idlest"], shared=False))
def test_reading_its_parent_leaves_a_watched_group_available(machine):
    machine.mount_resctrl()
    [pod] = crowd.containers(machine, ["pod"], [0])
    machine.open(TOTAL, pod.cgroup)
    group = machine.resctrl_group("mon_groups/pod", pod.task)
    machine.spawn().bypass(machine.workload(), MIB)
    for lap in 1, 2:
        pod.task.bypass(pod.workload, MIB)
        assert machine.resctrl_domains(TOTAL, group)[0] == str(lap * MIB)
        machine.resctrl_domains(TOTAL)


@pytest.mark.on(replace(POOLS["rome-idlest"], shared=False))
def test_a_watched_group_keeps_its_total_when_its_own_rmid_loses_its_counter(machine):
    machine.mount_resctrl()
    [pod] = crowd.containers(machine, ["pod"], [0])
    group = machine.resctrl_group("mon_groups/pod", pod.task)
    pod.task.bypass(pod.workload, 4 * MIB)
    machine.sleep(POLL_MS)
    total = machine.open(TOTAL, pod.cgroup)
    other = machine.spawn()
    for i in range(machine.hardware.counters):
        pod.task.pin(0)
        gone = machine.resctrl_group(f"mon_groups/gone{i}", other)
        other.pin(0)
        machine.run(f"rmdir {gone}")
    pod.task.bypass(pod.workload, MIB)
    assert machine.resctrl_domains(TOTAL, group)[0] == str(5 * MIB)

    # With no lease to stand in for it, that RMID may have missed something.
    pod.task.kill()
    total.close()
    machine.sleep(POLL_MS)
    assert machine.resctrl_domains(TOTAL, group)[0] == "Unavailable"
