# SPDX-License-Identifier: GPL-2.0
"""The filters and wide unit masks of the later servers, on stock and on the series."""

import errno

import pytest

from .machine import boot

pytestmark = pytest.mark.slow

TOR_INSERTS = 0x35
ENABLE = 1 << 22


@pytest.fixture(params=["stock", "series"])
def tree(request):
    return request.param


def filters_seen(writes, filter_msr, wanted):
    """Replay the writes. For each control value in `wanted`, the filters that it ran with."""
    registers, seen = {}, {control: set() for control in wanted}
    for write in writes:
        registers[write.register] = write.value
        for control in wanted & set(registers.values()):
            seen[control].add(registers[filter_msr])
    return seen


@pytest.mark.parametrize("platform, filter_msr", [("snow-ridge", 0x1c05), ("ice-lake-sp", 0xe05)])
def test_cha_events_keep_their_threads(tree, platform, filter_msr):
    first, second = (TOR_INSERTS | umask << 8 | 1 << 19 for umask in (1, 2))
    with boot(tree, platform, sockets=1) as machine:
        machine.writes()
        events = [machine.open("uncore_cha_0", first, 1), machine.open("uncore_cha_0", second, 2),
                  machine.open("uncore_cha_0", TOR_INSERTS)]
        machine.run("sleep 0.5")
        assert all(event.time_running() for event in events)
        seen = filters_seen(machine.writes(), filter_msr, {first | ENABLE, second | ENABLE})
        if tree == "stock":
            assert 2 in seen[first | ENABLE]
            return
        assert seen == {first | ENABLE: {1}, second | ENABLE: {2}}

        machine.open("uncore_cha_0", TOR_INSERTS, leader=events[0])
        with pytest.raises(OSError) as error:
            machine.open("uncore_cha_0", second, 2, leader=events[0])
        assert error.value.errno == errno.EINVAL


def test_sapphire_rapids_keeps_a_filter_in_use(tree):
    with boot(tree, "sapphire-rapids", sockets=1) as machine:
        events = [machine.open("uncore_cha_0", TOR_INSERTS | 1 << 16, 9) for _ in range(2)]
        events[0].close()
        assert machine.written(0x200e)[-1] == {"stock": 0, "series": 9}[tree]


def test_knights_landing_forces_three_bits(tree):
    with boot(tree, "knights-mill", sockets=1) as machine:
        values = []
        for config in 0x3d, TOR_INSERTS:
            machine.open("uncore_cha_0", config).close()
            values.append(machine.written(0xe06)[-1])
        assert values == {"stock": [0, 0x22], "series": [0x23, 0x23]}[tree]


def test_wide_unit_masks(tree):
    with boot(tree, "ice-lake-sp", sockets=1, tools=["perf"]) as machine:
        for pmu, upper_half in ("uncore_upi_0", 0x354), ("uncore_m2m_0", 0x46c):
            machine.writes()
            machine.run(f"perf stat -C 0 -e {pmu}/event=0x4,umask=0x108/ true")
            values = {write.value for write in machine.writes()
                      if write.space == "pci" and write.register == upper_half}
            assert values == {"stock": set(), "series": {1}}[tree]


def test_ivy_bridge_cannot_invert(tree):
    with boot(tree, "ivy-bridge-ep", tools=["perf"]) as machine:
        machine.writes()
        result = machine.guest.attempt("perf stat -C 0 -e uncore_ubox/event=0x42,inv=1/ true")
        assert (result.status == 0) == (tree == "stock")
        assert machine.written(0xc10)[:1] == {"stock": [ENABLE | 0x42], "series": []}[tree]


def refused(machine, pmu, config):
    try:
        machine.open(pmu, config).close()
    except OSError as error:
        assert error.errno == errno.EINVAL
        return True
    return False


def test_knights_landing_has_no_link_filter(tree):
    with boot(tree, "knights-mill", sockets=1, tools=["perf"]) as machine:
        result = machine.guest.attempt(
            "perf stat -C 0 -e uncore_cha_0/event=0x35,filter_link=1/ true")
        assert (result.status == 0) == (tree == "stock")
        assert not any(value & 1 << 12 for value in machine.written(0xe05))


@pytest.mark.parametrize("platform", ["skylake-sp", "ice-lake-sp"])
def test_pcu_keeps_two_bits_of_the_unit_mask(tree, platform):
    occupancy, control = 0x80, 0x711
    with boot(tree, platform, sockets=1) as machine:
        # The three that perf lists.
        for umask in 0x40, 0x80, 0xc0:
            machine.open("uncore_pcu", occupancy | umask << 8).close()
            assert ENABLE | occupancy | umask << 8 in machine.written(control)
        for bit in range(6):
            assert refused(machine, "uncore_pcu", occupancy | 1 << 8 + bit) == (tree == "series")
            assert machine.written(control)[:1] == {"stock": [ENABLE | occupancy],
                                                    "series": []}[tree]


def test_upper_half_is_written_or_refused(tree):
    narrow, wide, upper_half = 0x0804, 1 << 32 | 0x0804, 0x46c
    with boot(tree, "sapphire-rapids", sockets=1) as machine:
        for pmu in "uncore_imc", "uncore_hbm", "uncore_mdf":
            assert not refused(machine, pmu, narrow)
            machine.writes()
            assert refused(machine, pmu, wide) == (tree == "series")
            assert upper_half not in [write.register for write in machine.writes()]
        assert not refused(machine, "uncore_m2m", wide)
        assert (upper_half, 1) in [write[2:] for write in machine.writes()]
