# SPDX-License-Identifier: GPL-2.0
"""What the hardware's counters do: wrap, fail, restart, and differ from part to part."""

import errno

import pytest

from rdt import setups
from rdt.actor import EVENTS, OCCUPANCY, TOTAL, Flag, Format, model, read_all
from rdt.hardware import MIB, Fault, Op
from rdt.judge import exact, honest_bandwidth, not_counted, refused
from rdt.machine import DEFAULT_PERIOD_MS, PMU, RESCTRL

slow = pytest.mark.slow
every_width = pytest.mark.parametrize("machine", setups.WIDTHS.values(),
                                      ids=map(str, setups.WIDTHS), indirect=True)
# Long enough for the driver to poll, whether or not anyone reads.
POLL_MS = 2 * DEFAULT_PERIOD_MS


def busy_cgroup(machine, cpu=0, name="pod"):
    cgroup = machine.cgroup(name)
    return cgroup, machine.spawn(cgroup, cpu), machine.workload()


@slow
@every_width
def test_one_wrap(machine):
    machine.preset((1 << machine.hardware.width) - 0x10)
    pod, task, load = busy_cgroup(machine)
    total = machine.open(TOTAL, pod)
    task.bypass(load, 0x20 * setups.WRAP_FACTOR)
    machine.settle()
    exact(total.read(), 1_835_008)


@slow
@pytest.mark.parametrize("machine", [setups.WIDTHS[24], setups.WIDTHS[32].but(factor=64),
                                     setups.WIDTHS[44].but(factor=1)],
                         ids=["24", "32", "44"], indirect=True)
def test_many_wraps_with_no_reader(machine):
    """The units are small enough for that at 1 TB/s. Twice as fast is taken for a restart."""
    machine.tune(PMU / "rotation_period_ms", 60_000)
    pod, task, load = busy_cgroup(machine)
    total = machine.open(TOTAL, pod)
    turn = machine.hardware.factor << machine.hardware.width
    step = min(turn // 8, 1 << 37)
    task.do(("sleep", 160), ("pace", Op.BYPASS, load, step, 160, 0, 0))
    machine.sleep(160 * 43 * turn // 8 // step)
    task.rest()
    machine.sleep(160)
    assert machine.truth(TOTAL, load) > 5 * turn
    exact(total.read(), machine.truth(TOTAL, load))


@slow
@pytest.mark.on(setups.WIDTHS[24])
def test_a_count_survives_rotation_and_exit(machine):
    pod, task, load = busy_cgroup(machine)
    thread = task.thread()
    events = [machine.open(TOTAL, pod), machine.open(TOTAL, thread)]
    thread.bypass(load, 688_128)
    rmid = thread.assoc()[1]
    thread.exit()

    rivals = []
    for i in range(8):
        cgroup, rival, rival_load = busy_cgroup(machine, name=f"rival{i}")
        machine.open(TOTAL, cgroup)
        rival.pace(Op.BYPASS, rival_load, 10 * MIB, period_ms=200)
        rivals.append(rival)
    taken = set()
    for _ in range(8):
        machine.sleep(DEFAULT_PERIOD_MS)
        taken |= {rival.assoc()[1] for rival in rivals}
        assert [reading.value for reading in read_all(events)] == [688_128] * 2
    assert rmid in taken


@slow
@pytest.mark.on(setups.AMD)
def test_idle_domains_that_say_unavailable(machine):
    pod, task, load = busy_cgroup(machine, cpu=2)
    events = [machine.open(event, pod) for event in EVENTS]
    machine.fault(Fault.UNAVAILABLE, domain=0, events=[TOTAL])
    machine.fault(Fault.UNAVAILABLE, domain=1, events=[TOTAL])
    machine.fault(Fault.UNAVAILABLE, domain=3, events=[TOTAL])
    task.stream(load, 1_536_320)
    machine.sleep(POLL_MS)
    for reading in read_all(events):
        exact(reading, 1_536_320)


@slow
@pytest.mark.on(setups.Setup(setups.AMD.hardware, shared=False))
def test_counters_that_start_when_first_used(machine):
    pod, task, load = busy_cgroup(machine)
    total = machine.open(TOTAL, pod)
    for cpu in range(4):
        task.do(("pin", cpu), model(Op.BYPASS, load, 1_536_320), ("sleep", POLL_MS))
        exact(total.read(), (cpu + 1) * 1_536_320)


@slow
@pytest.mark.on(setups.AMD)
def test_occupancy_is_counted_once_the_lines_that_it_missed_are_gone(machine):
    machine.tune(PMU / "max_rmids", 0)
    pod, task, load = busy_cgroup(machine)
    gauge = machine.open(OCCUPANCY, pod)
    task.touch(load, 4 * MIB)
    machine.write(PMU / "max_rmids", 4)
    task.do(("sleep", 2 * POLL_MS), model(Op.BYPASS, load, 4096), ("sleep", 2 * POLL_MS))
    cache = machine.hardware.cache_bytes
    task.do(model(Op.STREAM, load, cache // 2), model(Op.BYPASS, load, 4 * cache),
            ("sleep", POLL_MS))
    not_counted(gauge.read())
    task.do(model(Op.STREAM, load, cache // 2), ("sleep", POLL_MS))
    exact(gauge.read(), cache)


@slow
@pytest.mark.on(setups.AMD)
def test_a_counter_that_restarts(machine):
    pod, task, load = busy_cgroup(machine)
    total = machine.open(TOTAL, pod)
    task.bypass(load, 7_345_357)
    machine.settle()
    exact(total.read(), 7_345_357)

    machine.fault(Fault.UNAVAILABLE, domain=0)
    task.bypass(load, MIB)
    machine.sleep(POLL_MS)
    assert total.read().value == 7_345_357
    machine.preset(0)
    machine.fault(Fault.NONE)
    task.bypass(load, 4096)
    machine.sleep(POLL_MS)
    after = total.read()
    assert after.flagged
    assert after.value in (7_345_357, 7_345_357 + 4096)

    task.bypass(load, MIB)
    machine.sleep(POLL_MS)
    exact(total.read() - after, MIB)


@pytest.mark.parametrize("fault", [Fault.ERROR, pytest.param(Fault.UNAVAILABLE, marks=slow)],
                         ids=["error", "unavailable"])
def test_a_fault_in_one_domain_flags_every_package(machine, fault):
    parent = machine.cgroup("top")
    pod, task, load = busy_cgroup(machine, name="top/pod")
    totals = [machine.open(TOTAL, target) for target in (parent, pod)]
    gauges = [machine.open(OCCUPANCY, target) for target in (parent, pod)]
    task.do(model(Op.STREAM, load, MIB), ("pin", 2), model(Op.STREAM, load, MIB))
    machine.sleep(POLL_MS)
    machine.fault(fault, domain=1, rmid=task.assoc()[1])
    task.stream(load, MIB)
    machine.sleep(POLL_MS)
    for total, gauge in zip(totals, gauges):
        assert all(part.flagged for part in total.parts())
        honest_bandwidth(total.read(), 3 * MIB)
        not_counted(gauge.read())

    machine.fault(Fault.NONE)
    machine.sleep(POLL_MS)
    before = read_all(totals)
    task.stream(load, MIB)
    machine.settle()
    for total, gauge, start in zip(totals, gauges, before):
        exact(total.read() - start, MIB)
        exact(gauge.read(), 4 * MIB)


@slow
def test_traffic_of_a_gap_does_not_turn_up_later(machine):
    pod, task, load = busy_cgroup(machine)
    total = machine.open(TOTAL, pod)
    task.do(model(Op.BYPASS, load, 8 * MIB), ("sleep", POLL_MS))
    machine.fault(Fault.UNAVAILABLE, domain=0)
    machine.preset(0)
    task.bypass(load, 3 * MIB)
    machine.sleep(2 * POLL_MS)
    before = total.read()
    machine.fault(Fault.NONE)
    machine.sleep(POLL_MS)
    honest_bandwidth(total.read() - before, 0)


@slow
def test_without_times_a_gap_is_an_error(machine):
    task, load = machine.spawn(), machine.workload()
    events = [machine.open(event, task, read_format=Format.NO_TIMES) for event in EVENTS]
    task.stream(load, MIB)
    machine.settle()
    assert [event.raw() for event in events] == [[[MIB]]] * 3
    machine.fault(Fault.ERROR)
    task.stream(load, MIB)
    machine.sleep(POLL_MS)
    for event in events:
        with refused(errno.ENODATA):
            event.raw()

    # Occupancy has no past. Bandwidth lacks what happened in the gap, until it starts afresh.
    machine.fault(Fault.NONE)
    machine.sleep(POLL_MS)
    occupancy, *counters = events
    assert occupancy.raw() == [[2 * MIB]]
    for event in counters:
        with refused(errno.ENODATA):
            event.raw()
        event.enable()
        event.reset()
    task.stream(load, MIB)
    machine.settle()
    assert [event.raw() for event in counters] == [[[MIB]]] * 2


@slow
@pytest.mark.parametrize("configs", [(TOTAL, OCCUPANCY), (OCCUPANCY, TOTAL)])
@pytest.mark.parametrize("failing", [TOTAL, OCCUPANCY])
def test_a_mixed_group_is_not_counted_after_a_gap(machine, configs, failing):
    task, load = machine.spawn(), machine.workload()
    leader = machine.open(configs[0], task, Flag.DISABLED, read_format=Format.TIMES | Format.GROUP)
    machine.open(configs[1], task, leader=leader)
    leader.enable()
    task.stream(load, MIB)
    machine.sleep(POLL_MS)
    machine.fault(Fault.ERROR, events=[failing])
    task.stream(load, MIB)
    machine.sleep(POLL_MS)
    with refused(errno.ENODATA):
        leader.raw()


@slow
@pytest.mark.on(setups.SNC)
@pytest.mark.parametrize("first_cpu", [0, 2])
def test_snc(machine, first_cpu):
    assert machine.cat(PMU / "max_rmids") == str(144 // 2)
    pod, task, load = busy_cgroup(machine, cpu=first_cpu)
    events = [machine.open(event, pod) for event in EVENTS]
    unit = 73_728 // 2
    task.do(model(Op.STREAM, load, 100 * unit), ("pin", first_cpu + 1),
            model(Op.STREAM, load, 50 * unit))
    machine.settle()
    for event in events:
        exact(event.read(), 5_529_600)
        assert event.parts()[first_cpu // 2].value == 5_529_600


@slow
@pytest.mark.on(setups.SNC)
def test_snc_halves_the_rmids(machine):
    machine.tune(PMU / "max_rmids", 143)
    task, load = machine.spawn(cpu=1), machine.workload()
    events, rmids = [], set()
    # An eighth of the 144 stay free for resctrl.
    for i in range(125):
        cgroup = machine.cgroup(f"c{i}")
        events.append(machine.open(TOTAL, cgroup, cpus=[0]))
        *_, [assoc] = task.do(("write", cgroup / "cgroup.procs", 0),
                              model(Op.BYPASS, load, 73_728), model(Op.ASSOC))
        rmids.add(assoc)
    machine.settle()
    assert rmids == set(range(1, 126))
    for reading in read_all(events):
        exact(reading, 73_728)


@slow
@pytest.mark.on(setups.SKEWED)
def test_the_bandwidth_erratum_is_corrected(machine):
    machine.tune(PMU / "max_rmids", 23)
    for i in range(20):
        cgroup, task, load = busy_cgroup(machine, name=f"c{i}")
        total = machine.open(TOTAL, cgroup)
        task.bypass(load, 100 * MIB)
        machine.settle()
        reading = total.read()
        assert reading.whole and reading.value == pytest.approx(100 * MIB, rel=1e-4)


@slow
@pytest.mark.on(setups.ABMC)
def test_bandwidth_is_refused_in_mbm_event_mode(machine):
    mode = RESCTRL / "info/L3_MON/mbm_assign_mode"
    machine.mount_resctrl()
    machine.run(f"echo mbm_event >{mode}")
    machine.on_reset(f"echo default >{mode}")
    pod, task, load = busy_cgroup(machine)
    for target in pod, task, None:
        with refused(errno.EBUSY):
            machine.open(TOTAL, target)
    occupancy = machine.open(OCCUPANCY, None)
    task.touch(load, MIB)
    machine.settle()
    exact(occupancy.read(), MIB)

    machine.run(f"echo default >{mode}")
    total = machine.open(TOTAL, pod)
    task.bypass(load, MIB)
    machine.settle()
    exact(total.read(), MIB)

    # resctrl may refuse the change while the event is open. If it does not, there is a gap.
    machine.attempt(f"echo mbm_event >{mode}")
    task.bypass(load, MIB)
    machine.sleep(POLL_MS)
    honest_bandwidth(total.read(), 2 * MIB)
