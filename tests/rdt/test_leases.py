# SPDX-License-Identifier: GPL-2.0
"""When RMIDs are leased and given back: neither resctrl nor the next event has to wait."""

import pytest

from rdt import crowd, perf, setups
from rdt.actor import OCCUPANCY, TOTAL, Attr, Flag, Reading, model, parse_reply
from rdt.crowd import Load
from rdt.hardware import ANY, MIB, Op
from rdt.judge import exact
from rdt.machine import CGROUPS, PMU, RESCTRL

pytestmark = [pytest.mark.slow, pytest.mark.on(setups.NODES[16])]


def crowded_node(machine, load, groups=18):
    """resctrl holds some of the 31 RMIDs, and 15 cgroups and their parent want the rest."""
    machine.mount_resctrl()
    machine.root.do_many(("mkdir", RESCTRL / f"mon_groups/g{i}") for i in range(groups))
    pods = crowd.containers(machine, (f"top/c{i}" for i in range(15)), [0, 1])
    events = crowd.open_all(machine, [TOTAL, OCCUPANCY],
                            [CGROUPS / "top", *(pod.cgroup for pod in pods)])
    crowd.run(machine, ((pod, load(i)) for i, pod in enumerate(pods)))
    machine.sleep(5000)
    return pods, events


def hot_sets(_):
    """More than resctrl's threshold, and never evicted: a recalled RMID would stay in limbo."""
    return [Load(Op.TOUCH, 2 * MIB, 500), Load(Op.BYPASS, MIB)]


def assert_counted_throughout(samples, event, workloads):
    assert all((end[event] - start[event]).whole for start, end in zip(samples, samples[1:]))
    assert crowd.error(samples[0], samples[-1], event, *workloads) <= 0.02


def test_mkdir_works_at_the_first_try(machine):
    pods, events = crowded_node(machine, hot_sets)
    samples = crowd.sample(machine, events.values(), 8,
                           cues={1: [("mkdir", RESCTRL / "mon_groups/late")]})
    assert machine.resctrl_read(OCCUPANCY, RESCTRL / "mon_groups/late") <= MIB
    assert_counted_throughout(samples, events[CGROUPS / "top", TOTAL],
                              [pod.workload for pod in pods])


def test_the_reserve_is_refilled_from_the_cheapest_leases(machine):
    pods, events = crowded_node(machine, lambda i: [Load(Op.BYPASS, MIB)] if i else hot_sets(i))
    samples = crowd.sample(machine, events.values(), 20, cues={
        3 * i + 1: [("mkdir", RESCTRL / f"mon_groups/late{i}")] for i in range(5)})
    assert_counted_throughout(samples, events[CGROUPS / "top", TOTAL],
                              [pod.workload for pod in pods])
    gauge = events[pods[0].cgroup, OCCUPANCY]
    for start, end in zip(samples, samples[1:]):
        assert (end[gauge] - start[gauge]).whole


@pytest.mark.parametrize("machine, groups, load", [
    pytest.param(setups.NODES[88], 140, hot_sets, id="from-the-reserve"),
    pytest.param(setups.NODES[16], 10, lambda _: [Load(Op.BYPASS, MIB)], id="from-clean-leases")],
    indirect=["machine"])
def test_pqos_can_start(machine, groups, load):
    """It makes 15 groups, one for each CLOSID. The reserve is 22 of 176 RMIDs, or 4 of 32."""
    crowded_node(machine, load, groups)
    machine.run("pqos -I --disable-mon-ipc --disable-mon-llc_miss -m llc:2,3 -u csv -o /tmp/pqos "
                "-t 2")
    rows = machine.run("cat /tmp/pqos").splitlines()[-2:]
    assert [row.split(",")[1] for row in rows] == ['"2"', '"3"']


def test_twenty_pinned_runs_of_perf(machine):
    failures = machine.run(f"""
        for run in $(seq 20); do
            {perf.STAT} -e intel_cqm/total_bytes/D true 2>/dev/null || echo $run
        done""")
    assert failures.split() == []
    assert perf.sizes(perf.rows(machine)) == [0]


def test_a_thousand_pinned_events_in_a_row(machine):
    task, load = machine.spawn(), machine.workload()
    first = machine.open(TOTAL, task, Flag.PINNED, by=task)
    first.close()
    [fd] = first.fds
    run = [("open", Attr(machine.pmu_type, TOTAL, Flag.PINNED), task.pid, ANY, ANY),
           model(Op.BYPASS, load, MIB), ("read", fd), ("close", fd)]
    results = [result for _ in range(10) for result in task.attempt(*run * 100)]
    assert sum(status < 0 for status, in results[::len(run)]) == 0
    for *words, _ in results[2::len(run)]:
        exact(Reading(*words), MIB)


def test_a_higher_limit_takes_effect_at_once(machine):
    machine.tune(PMU / "rotation_period_ms", 60_000)
    machine.tune(PMU / "max_rmids", 0)
    [pod] = crowd.containers(machine, ["pod"])
    total = machine.open(TOTAL, pod.cgroup)
    crowd.run(machine, [(pod, [Load(Op.BYPASS, MIB, 10)])])
    samples = crowd.sample(machine, [total], 6, 100, cues={2: [("write", PMU / "max_rmids", 4)]})
    assert (samples[2][total] - samples[0][total]).running == 0
    assert (samples[6][total] - samples[3][total]).whole


@pytest.mark.on(setups.ABMC)
def test_leases_resume_as_soon_as_resctrl_allows_them(machine):
    machine.mount_resctrl()
    [pod] = crowd.containers(machine, ["pod"])
    total = machine.open(TOTAL, pod.cgroup, by=pod.task)
    pod.task.bypass(pod.workload, MIB)
    mode = RESCTRL / "info/L3_MON/mbm_assign_mode"
    step = model(Op.BYPASS, pod.workload, MIB), ("sleep", 1000)
    results = parse_reply(machine.run(f"""
        echo mbm_event >{mode} && echo default >{mode} &&
        {pod.task.command(*step, *step, *total.reading(), *step, *total.reading())}"""))
    exact(total.parse(results[-1:]) - total.parse(results[4:5]), MIB)


@pytest.mark.on(setups.SLEEPER)
def test_resctrl_restores_the_boot_cpu_after_suspend_with_no_event_open(machine):
    machine.mount_resctrl()
    machine.write(machine.resctrl_group("class") / "cpus_list", 0)
    task = machine.spawn(cpu=0)
    before = task.assoc()
    machine.suspend()
    assert task.assoc() == before != (0, 0)
