# SPDX-License-Identifier: GPL-2.0
"""What the PMU advertises, what it refuses, and what an operator can see."""

import errno
import itertools
from pathlib import PurePosixPath

import pytest

from rdt import setups
from rdt.actor import EVENTS, LOCAL, OCCUPANCY, PROCESS, TOTAL, Flag
from rdt.hardware import EARLY_SKYLAKE, MIB, Hardware, Op
from rdt.judge import exact, refused
from rdt.machine import DEFAULT_PERIOD_MS, LIMBO_MS, PMU, POOLS, TRACING

slow = pytest.mark.slow

PARANOID = PurePosixPath("/proc/sys/kernel/perf_event_paranoid")
NOBODY = 65534


def files(machine, folder):
    return dict(line.split(":", 1) for line in machine.run(f"(cd {folder}; grep . *)").split())


def test_events_and_formats(machine):
    events = files(machine, PMU / "events")
    for (figure, config, unit, scale), (suffix, bound) in itertools.product(
            (("llc_occupancy", 1, "Bytes", 1), ("total_bytes", 2, "MB", 1e-6),
             ("local_bytes", 3, "MB", 1e-6)), (("", 0), ("_min", 0x10), ("_max", 0x20))):
        name = figure + suffix
        assert int(events.pop(name).removeprefix("event="), 0) == config | bound
        assert events.pop(f"{name}.unit") == unit
        assert float(events.pop(f"{name}.scale")) == scale
        assert events.pop(f"{name}.snapshot", None) == ("1" if config == OCCUPANCY else None)
    # With a ".per-pkg" file, perf would leave out events that carry a figure.
    assert not events
    assert files(machine, PMU / "format") == {
        "event": "config:0-7", "process": "config:8", "domain_mask": "config1:0-63"}
    # The first would make "perf stat COMMAND" system-wide, the second would mislead pqos.
    machine.run(f"[ ! -e {PMU}/cpumask ] && [ ! -e /sys/devices/intel_cqm ]")


@slow
def test_settings(machine):
    assert machine.cat(PMU / "rotation_period_ms") == str(DEFAULT_PERIOD_MS)
    assert machine.cat(PMU / "max_rmids") == str(machine.hardware.rmids // 2)
    for name, value in (("rotation_period_ms", 9), ("rotation_period_ms", -1),
                        ("rotation_period_ms", "soon"), ("max_rmids", -1), ("max_rmids", "all")):
        with refused(errno.EINVAL):
            machine.write(PMU / name, value)
    for name, value in ("rotation_period_ms", 10), ("max_rmids", 5):
        machine.tune(PMU / name, value)
        assert machine.cat(PMU / name) == str(value)


def test_bad_attributes_are_refused(machine):
    task = machine.spawn()
    with refused(errno.EOPNOTSUPP):
        machine.open(TOTAL, task, sample_period=1000)
    with refused(errno.EOPNOTSUPP):
        machine.open(TOTAL, task, Flag.FREQ, sample_period=100)
    for flag in (Flag.EXCLUDE_USER, Flag.EXCLUDE_KERNEL, Flag.EXCLUDE_HV, Flag.EXCLUDE_IDLE,
                 Flag.EXCLUDE_HOST, Flag.EXCLUDE_GUEST, Flag.REMOVE_ON_EXEC):
        with refused(errno.EINVAL):
            machine.open(TOTAL, task, flag)
    for config in (0, LOCAL + 1, 0x10, 0x14, 0x20, 0x24, 0x31, 0x41, 0xff, TOTAL | PROCESS << 1,
                   TOTAL | 1 << 63):
        with refused(errno.EINVAL):
            machine.open(config, task)
    with refused(errno.EINVAL):
        machine.open(TOTAL, task, config2=1)
    assert task.assoc() == (0, 0)


@slow
def test_the_process_bit_needs_a_task(machine):
    for target in machine.cgroup("pod"), None:
        with refused(errno.EINVAL):
            machine.open(TOTAL | PROCESS, target)


@slow
def test_opening_needs_the_right_to_monitor_a_cpu(machine):
    user = machine.spawn()
    user.call("setuid", NOBODY)
    for level, flags in (2, Flag.EXCLUDE_KERNEL), (1, Flag.NONE):
        machine.tune(PARANOID, level)
        with refused(errno.EACCES):
            machine.open(TOTAL, user, flags, by=user)
    machine.tune(PARANOID, 0)
    total = machine.open(TOTAL, user, by=user)
    user.bypass(machine.workload(), MIB)
    machine.settle()
    exact(total.read(), MIB)


@slow
def test_an_unprivileged_task_can_fork_while_monitored(machine):
    user = machine.spawn()
    total = machine.open(TOTAL, user, Flag.INHERIT)
    user.call("setuid", NOBODY)
    user.call("brood", 3, machine.workload(), MIB)
    machine.settle()
    exact(total.read(), 3 * MIB)


@slow
@pytest.mark.on(setups.FEW_RMIDS)
def test_an_operator_can_follow_the_rmids(machine):
    idle_view = machine.cat(POOLS)
    machine.run(f": >{TRACING}/trace")
    machine.tune(TRACING / "events/intel_cqm/enable", 1)
    for i in range(6):
        cgroup = machine.cgroup(f"c{i}")
        machine.open(OCCUPANCY, cgroup)
        machine.spawn(cgroup).pace(Op.STREAM, machine.workload(), MIB, period_ms=200)
    machine.sleep(4 * DEFAULT_PERIOD_MS)
    assert machine.cat(POOLS) != idle_view
    assert machine.run(f"stat -c %A {POOLS}").count("w") == 0
    machine.flush()
    machine.sleep(LIMBO_MS)
    seen = machine.run(f"grep -o 'intel_cqm_[a-z]*:' {TRACING}/trace | sort -u")
    assert seen.split() == ["intel_cqm_grant:", "intel_cqm_recycle:", "intel_cqm_revoke:"]


@slow
@pytest.mark.parametrize("machine", [
    setups.Setup(Hardware(rdt=False)),
    setups.Setup(Hardware(cpu=EARLY_SKYLAKE)),
    setups.Setup(append="rdt=!cmt,!mbmtotal,!mbmlocal"),
    setups.Setup(append="rdt=!cmt"),
], ids=["no-rdt", "erratum", "switched-off", "no-occupancy"], indirect=True)
def test_without_monitoring_the_driver_is_silent(machine):
    machine.run(f"[ ! -e {PMU} ] && [ ! -e {POOLS.parent} ]")
    assert "cqm" not in machine.run("dmesg; ps").lower()


@slow
@pytest.mark.on(setups.Setup(append="rdt=!mbmlocal"))
def test_an_event_that_resctrl_disables_is_absent(machine):
    names = {name.split(".")[0] for name in files(machine, PMU / "events")}
    assert names == {figure + suffix for figure in ("llc_occupancy", "total_bytes")
                     for suffix in ("", "_min", "_max")}
    task = machine.spawn()
    with pytest.raises(OSError):
        machine.open(LOCAL, task)
    events = [machine.open(event, task) for event in EVENTS if event != LOCAL]
    task.touch(machine.workload(), MIB)
    machine.settle()
    for event in events:
        exact(event.read(), MIB)
