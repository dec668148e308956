# SPDX-License-Identifier: GPL-2.0
"""The Nehalem and Westmere match and snoop filters, down to the MSRs."""

import errno

import pytest

from .machine import DEBUGFS, boot

MATCH_MSR, SNOOP_MSR = 0x396, 0x301
MATCH_EVENT, SNOOP_EVENT = 0x0435, 0x080c
BY_ADDRESS = 4 << 61


@pytest.fixture(scope="module",
                params=["nehalem", pytest.param("westmere", marks=pytest.mark.slow)])
def booted(request):
    with boot("series", request.param, tools=["perf"]) as machine:
        yield machine


@pytest.fixture
def machine(booted):
    booted.writes()
    return booted


@pytest.mark.parametrize("fields, msr, value", [
    ("event=0x35,umask=0x4,match_sel=1,match_addr=0x12345000,match_opc=9,match_mc=0xe",
     MATCH_MSR, 0x2000_e900_1234_5000),
    ("event=0xc,umask=0x8,snoop_to_s=1,snoop_to_i=2", SNOOP_MSR, 0x21),
])
def test_perf_sets_and_clears(machine, fields, msr, value):
    machine.run(f"perf stat -C 0 -e uncore/{fields}/ true")
    assert machine.written(msr) == [value, 0]


def test_last_user_clears(machine):
    first, second = (machine.open("uncore", SNOOP_EVENT, 0, 0x0f) for _ in range(2))
    first.close()
    assert machine.written(SNOOP_MSR)[-1] == 0x0f
    second.close()
    assert machine.written(SNOOP_MSR) == [0]


def test_different_values_take_turns(machine):
    wanted = {MATCH_EVENT: BY_ADDRESS | 0x1000, MATCH_EVENT - 0x200: BY_ADDRESS | 0x2000}
    events = [machine.open("uncore", config, match) for config, match in wanted.items()]
    machine.run("sleep 0.5")
    assert all(event.time_running() for event in events)
    for event in events:
        event.close()

    # Replay the writes: whenever a counter is on, the filter is that event's.
    registers, enable, controls = {}, 1 << 22, range(0x3c0, 0x3c8)
    for write in machine.writes():
        registers[write.register] = write.value
        for control in filter(None, map(registers.get, controls)):
            assert registers[MATCH_MSR] == wanted[control - enable]
    assert registers[MATCH_MSR] == 0


def test_different_values_cannot_be_grouped(machine):
    leader = machine.open("uncore", MATCH_EVENT, BY_ADDRESS | 0x1000)
    with pytest.raises(OSError) as error:
        machine.open("uncore", MATCH_EVENT, BY_ADDRESS | 0x2000, leader=leader)
    leader.close()
    assert error.value.errno == errno.EINVAL


@pytest.mark.parametrize("config, config1, config2", [
    (MATCH_EVENT, 3 << 61, 0), (MATCH_EVENT, BY_ADDRESS | 0x1004, 0), (SNOOP_EVENT, 0, 0x100)])
def test_reserved_values_are_refused(machine, config, config1, config2):
    with pytest.raises(OSError) as error:
        machine.open("uncore", config, config1, config2)
    assert error.value.errno == errno.EINVAL
    assert not machine.writes()


def test_global_status_in_debugfs(machine):
    machine.set_msr(0x392, 0x3)
    assert machine.run(f"cat {DEBUGFS}/global_status").splitlines()[1:] == ["0 0x3", "1 0x0"]
