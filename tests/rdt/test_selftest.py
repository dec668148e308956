# SPDX-License-Identifier: GPL-2.0
"""The series' own kselftests, which users run on real hardware, fed by their real accesses."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

import vm
from rdt import setups
from rdt.hardware import MIB, Eviction, Hardware, Loser, WriteBacks
from rdt.machine import CONFIG, DEBUG_INSN_NS, INSN_NS, PMU, Machine, series_kernel

pytestmark = pytest.mark.slow

NODE_CACHE_BYTES = MIB

WRITE_BACKS, LOCAL = "write-backs count for", "write-backs are local traffic"
SNC, REMOTE = "SNC counts in the node of", "SNC spreads remote traffic"
POOL, LOSERS, FLAG = "bandwidth counters", "counters are lost by", "a new counter is flagged"
INTEL = {WRITE_BACKS: "the line's RMID", LOCAL: "yes"}
BY_ADDRESS = {**INTEL, SNC: "the address", REMOTE: "evenly"}
MILAN = {WRITE_BACKS: "nobody", POOL: "64", LOSERS: "the first to run", FLAG: "yes"}

# Each machine, all that the report must say of it, and the tests that must fail.
REPORTS = {
    "icelake": (setups.STANDARD, INTEL, []),
    "emerald": (setups.EMERALD.but(eviction=Eviction.RANDOM), INTEL, []),
    **{f"snc{nodes}": (setup, BY_ADDRESS, []) for nodes, setup in setups.SNCS.items()},
    "rome": (setups.ROME, {**MILAN, POOL: "16", FLAG: "no"}, []),
    "milan": (setups.MILAN, MILAN, []),
    # Two dies show all that 32 would.
    "turin": (setups.TURIN.but(dies=2), {**MILAN, **INTEL, LOCAL: "no"}, []),
    "other-intel": (setups.SNCS[2].but(snc_by_cpu=True, write_backs=WriteBacks.EVICTOR),
                    {WRITE_BACKS: "the evictor's RMID", LOCAL: "yes", SNC: "the CPU",
                     REMOTE: "unevenly"},
                    ["snc"]),
    "small-pool": (setups.MILAN.but(counters=40, loser=Loser.RANDOM),
                   {**MILAN, POOL: "40", LOSERS: "others than the first to run"},
                   ["counter_pool"]),
    "no-flag": (setups.MILAN.but(lazy=False), {**MILAN, FLAG: "no"}, ["counter_pool"]),
    "no-pool": (setups.AMD.but(rmids=128), {**INTEL, POOL: "at least"}, []),
}


def boot(hardware, config=CONFIG, slowdown=1):
    tree = os.environ.get("SERIES_TREE") or vm.source_tree(series_kernel(config))
    selftests = Path(tree, "tools/testing/selftests")
    programs = [vm.program(*(selftests / f"perf_events/{name}.c"
                             for name in (main, "intel_cqm_load", "intel_cqm_resctrl")),
                           flags=["-U_GNU_SOURCE", "-Wno-extra", f"-I{selftests}"])
                for main in ("intel_cqm", "intel_cqm_hardware")]
    hardware = replace(hardware, cache_bytes=hardware.snc * NODE_CACHE_BYTES, line_bytes=64,
                       loads=True)
    return Machine(series_kernel(config), hardware, programs=programs,
                   insn_ns=slowdown * (DEBUG_INSN_NS if config == "x86-debug" else INSN_NS))


def run(hardware, program, **options):
    with boot(hardware, **options) as machine:
        machine.mount_resctrl()
        result = machine.attempt(program)
        assert machine.run("find /sys/fs/resctrl/mon_groups -mindepth 1 -maxdepth 1") == ""
        assert machine.run("find /sys/fs/cgroup -mindepth 1 -type d") == ""
        machine.check_log()
    print(result.output)
    return result


@pytest.mark.parametrize("setup", [setups.STANDARD, setups.SNCS[2], setups.ROME, setups.MILAN],
                         ids=["intel", "snc", "rome", "milan"])
def test_the_driver_agrees_with_resctrl(setup):
    output = run(setup.hardware, "intel_cqm").output
    assert "pass:3 fail:0" in output
    figures = re.findall(r"load (\d+), resctrl (\d+), intel_cqm (\d+), min (\d+), max (\d+)",
                         output)
    cache_bytes = setup.hardware.snc * NODE_CACHE_BYTES
    assert [int(load) / cache_bytes for load, *_ in figures] == [0.5, 4, 4]
    for load, *measured in figures:
        assert [int(size) for size in measured] == pytest.approx([int(load)] * 4, rel=0.02)


def test_a_driver_that_cannot_measure_fails():
    with boot(Hardware()) as machine:
        machine.mount_resctrl()
        machine.write(PMU / "max_rmids", 0)
        result = machine.attempt("intel_cqm")
    print(result.output)
    assert result.status == 1 and "pass:0 fail:3" in result.output


@pytest.mark.parametrize("setup, answers, failures", REPORTS.values(), ids=REPORTS)
def test_the_report_describes_the_machine(setup, answers, failures):
    result = run(setup.hardware, "intel_cqm_hardware")
    report = dict(re.findall(r"^# ([^:\n]+): (at least|[^(\n]*\w)", result.output, re.MULTILINE))
    questions = WRITE_BACKS, LOCAL, SNC, REMOTE, POOL, LOSERS, FLAG
    assert {key: report[key] for key in questions if key in report} == answers
    assert int(report["cycles to read mbm_total_bytes"]) > 0
    assert re.findall(r"^not ok \d+ (\w+)", result.output, re.MULTILINE) == failures
    assert result.status == bool(failures)


def test_the_report_notices_slow_reads():
    """The model's registers take no time, so slow down the instructions around them."""
    # At that speed, a kernel with KASAN can do little but serve its timer.
    output = run(Hardware(sockets=1), "intel_cqm_hardware", config="x86", slowdown=16).output
    assert re.findall(r"^not ok \d+ (\w+)", output, re.MULTILINE) == ["read_time"]


def test_they_skip_without_rdt():
    with boot(Hardware(rdt=False)) as machine:
        output = machine.attempt("intel_cqm").output
        report = machine.attempt("intel_cqm_hardware")
    assert "pass:0 fail:0" in output and "skip:3" in output
    assert report.status == 4 and "SKIP needs resctrl" in report.output
