# SPDX-License-Identifier: GPL-2.0
"""Each defect as a user meets it: one scenario, which fails on stock and passes on the series."""

import errno

import pytest

import vm

from .machine import boot, option, symbols
from .platforms import imc_channel

FREE_RUNNING_IMC = "uncore_imc_free_running_0"
DATA_TOTAL, DATA_TOTAL_COUNTER = 0x10ff, 0x5040
CAS_COUNT_READ, PCI_COUNTER_0 = 0x0304, 0xa0
PCU_FILTER, UBOX_FILTER, PCU_CONTROL_0 = 0x715, 0x707, 0x711
CLOCKTICKS = 0xff
ENABLE = 1 << 22


@pytest.fixture(scope="module")
def series():
    with boot("series", "haswell-ep", tools=["perf"]) as machine:
        yield machine


@pytest.fixture(scope="module")
def stock():
    with boot("stock", "haswell-ep", tools=["perf"]) as machine:
        yield machine


def on_both(wrong, right):
    """Run a test on each kernel's Haswell-EP, with the value that it gives there."""
    return pytest.mark.parametrize("tree, expected", [
        pytest.param("stock", wrong, id="stock", marks=pytest.mark.slow),
        pytest.param("series", right, id="series")])


@pytest.fixture
def haswell(request, tree):
    machine = request.getfixturevalue(tree)
    machine.writes()
    return machine


@on_both(wrong=[0x14, 0, 0, 0], right=[0x14] * 4)
def test_pcu_band_filters(haswell, expected):
    bands = []
    for band in range(4):
        event = haswell.open("uncore_pcu", 0xb + band, 0x14 << 8 * band)
        bands.append(haswell.written(PCU_FILTER)[-1] >> 8 * band & 0xff)
        event.close()
    assert bands == expected


@on_both(wrong=0, right=0x21)
def test_ubox_filter(haswell, expected):
    haswell.run("perf stat -C 0 -e uncore_ubox/event=0x42,filter_tid=1,filter_cid=1/ true")
    assert haswell.written(UBOX_FILTER) == [expected]


@on_both(wrong=1 << 14, right=1 << 31)
def test_occ_edge(haswell, expected):
    haswell.run("perf stat -C 0 -e uncore_pcu/event=0x80,occ_edge=1/ true")
    assert haswell.written(PCU_CONTROL_0)[0] == ENABLE | 0x80 | expected


def count_across_offline(machine):
    machine.set_mmio(DATA_TOTAL_COUNTER, 1000)
    event = machine.open(FREE_RUNNING_IMC, DATA_TOTAL, cpu=1)
    machine.set_mmio(DATA_TOTAL_COUNTER, 1077)
    machine.set_online(1, False)
    machine.set_mmio(DATA_TOTAL_COUNTER, 5000)
    count = event.count()
    event.close()
    return count


@pytest.mark.slow
def test_offline_oopses_on_stock():
    with boot("stock", "tiger-lake") as machine:
        with pytest.raises(vm.GuestError, match="RIP: 0010:uncore_mmio_read_counter"):
            count_across_offline(machine)


def test_offline_keeps_the_count():
    with boot("series", "tiger-lake") as machine:
        for _ in range(3):
            assert count_across_offline(machine) == 77
            machine.set_online(1, True)


def test_offline_stops_the_counter(series):
    machine, counter = series, 0x717
    machine.set_msr(counter, 0, cpu=1)
    event = machine.open("uncore_pcu", 0x80, cpu=1)
    machine.set_msr(counter, 77, cpu=1)
    machine.writes()
    machine.set_online(1, False)
    assert machine.written(PCU_CONTROL_0) == [0x80]
    assert event.count() == 77
    event.close()
    machine.set_online(1, True)


@pytest.mark.slow
def test_offline_migrates_within_a_die():
    with boot("series", "tiger-lake", cores=2) as machine:
        event = machine.open(FREE_RUNNING_IMC, DATA_TOTAL, cpu=2)
        machine.set_mmio(DATA_TOTAL_COUNTER, 10)
        machine.set_online(2, False)
        machine.set_mmio(DATA_TOTAL_COUNTER, 30)
        assert event.count() == 30
        machine.set_mmio(DATA_TOTAL_COUNTER, 70)
        machine.set_online(3, False)
        assert event.count() == 70


def count_across_unbind(machine):
    channel = imc_channel(socket=1, channel=0)
    machine.set_config(channel, PCI_COUNTER_0, 1000)
    event = machine.open("uncore_imc_0", CAS_COUNT_READ, cpu=1)
    machine.set_config(channel, PCI_COUNTER_0, 1077)
    machine.set_bound(channel, False)
    machine.writes()
    count = event.count()
    event.close()
    assert not machine.writes()
    machine.set_bound(channel, True)
    return count


@pytest.mark.slow
def test_unbind_uses_a_freed_box_on_stock():
    with boot("stock", "haswell-ep") as machine:
        with pytest.raises(vm.GuestError, match="6b6b6b6b6b6b"):
            count_across_unbind(machine)


def test_unbind_keeps_the_count(series):
    for _ in range(3):
        assert count_across_unbind(series) == 77


def test_unbind_of_every_die_and_back(series):
    machine = series
    channels = [imc_channel(socket, channel=1) for socket in (0, 1)]
    revoked = machine.open("uncore_imc_1", CAS_COUNT_READ)
    for channel in channels:
        machine.set_bound(channel, False)
    assert "uncore_imc_1" not in machine.pmus()
    revoked.close()

    # The box's CPU goes and comes while there is no PMU.
    machine.set_online(1, False)
    machine.set_online(1, True)

    for channel in channels:
        machine.set_bound(channel, True)
    event = machine.open("uncore_imc_1", CAS_COUNT_READ, cpu=1)
    machine.set_config(channels[1], PCI_COUNTER_0, 5)
    assert event.count() == 5
    event.close()


def failing_allocation(tree, nth):
    """Nehalem's one type makes three: its PMUs, their boxes and its events."""
    addresses = symbols(vm.kernel(tree, "x86"))
    # The compiler is free to inline the one into the other.
    caller = addresses.get("uncore_type_init") or addresses["uncore_types_init"]
    return [option("fail", addresses["__kmalloc_noprof"].start, caller.start, caller.stop, nth)]


@pytest.mark.slow
def test_failed_allocation_oopses_on_stock():
    with pytest.raises(vm.GuestError, match="(?s)6b6b6b6b6b6b.*uncore_types?_exit"):
        with boot("stock", "nehalem", model=failing_allocation("stock", 3)):
            pass


@pytest.mark.parametrize("nth", [pytest.param(1, marks=pytest.mark.slow),
                                 pytest.param(2, marks=pytest.mark.slow), 3])
def test_failed_allocation_is_clean(nth):
    with boot("series", "nehalem", model=failing_allocation("series", nth)) as machine:
        assert machine.pmus() == []
        machine.set_online(1, False)


@pytest.mark.slow
def test_clock_box_writes_msr_0_on_stock():
    with boot("stock", "tiger-lake") as machine:
        machine.open("uncore_clock", 1)
        assert machine.written(0) == [ENABLE | 1]


@pytest.mark.slow
def test_clock_box_refuses_programmable_events():
    with boot("series", "tiger-lake") as machine:
        with pytest.raises(OSError) as error:
            machine.open("uncore_clock", 1)
        assert error.value.errno == errno.EINVAL

        event = machine.open("uncore_clock", CLOCKTICKS)
        machine.set_msr(0x395, 12)
        assert event.count() == 12


@pytest.mark.slow
@pytest.mark.parametrize("tree, count", [("stock", 2**64 - 2**48 + 15), ("series", 15)])
def test_wbox_fixed_counter_wraps(tree, count):
    fixed_counter = 0x394
    with boot(tree, "nehalem-ex") as machine:
        machine.set_msr(fixed_counter, 2**48 - 10)
        event = machine.open("uncore_wbox", CLOCKTICKS)
        machine.set_msr(fixed_counter, 5)
        assert event.count() == count
