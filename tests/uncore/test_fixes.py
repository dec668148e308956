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


@pytest.fixture(scope="module")
def haswell():
    with boot("stock", "haswell-ep", tools=["perf"]) as stock, \
         boot("series", "haswell-ep", tools=["perf"]) as series:
        yield {"stock": stock, "series": series}


def perf_stat(haswell, event, register):
    """What each kernel first writes to an MSR, when the real perf counts an event."""
    values = {}
    for tree, machine in haswell.items():
        machine.writes()
        machine.run(f"perf stat -C 0 -e {event} true")
        values[tree] = machine.written(register)[0]
    return values


@pytest.mark.parametrize("band, stock", [(0, 0x14), (1, 0), (2, 0), (3, 0)])
def test_pcu_band_filter(haswell, band, stock):
    written = {}
    for tree, machine in haswell.items():
        event = machine.open("uncore_pcu", 0xb + band, 0x14 << 8 * band)
        written[tree] = machine.written(PCU_FILTER)[-1] >> 8 * band & 0xff
        event.close()
    assert written == {"stock": stock, "series": 0x14}


def test_ubox_filter(haswell):
    event = "uncore_ubox/event=0x42,filter_tid=1,filter_cid=1/"
    assert perf_stat(haswell, event, UBOX_FILTER) == {"stock": 0, "series": 0x21}


def test_occ_edge(haswell):
    enabled = 1 << 22 | 0x80
    assert perf_stat(haswell, "uncore_pcu/event=0x80,occ_edge=1/", PCU_CONTROL_0) == {
        "stock": enabled | 1 << 14, "series": enabled | 1 << 31}


def count_across_offline(machine):
    machine.set_mmio(DATA_TOTAL_COUNTER, 1000)
    event = machine.open(FREE_RUNNING_IMC, DATA_TOTAL, cpu=1)
    machine.set_mmio(DATA_TOTAL_COUNTER, 1077)
    machine.set_online(1, False)
    machine.set_mmio(DATA_TOTAL_COUNTER, 5000)
    count = event.count()
    event.close()
    return count


def test_offline_oopses_on_stock():
    with boot("stock", "tiger-lake") as machine:
        with pytest.raises(vm.GuestError, match="RIP: 0010:uncore_mmio_read_counter"):
            count_across_offline(machine)


def test_offline_keeps_the_count():
    with boot("series", "tiger-lake") as machine:
        for _ in range(3):
            assert count_across_offline(machine) == 77
            machine.set_online(1, True)


def test_offline_stops_the_counter(haswell):
    control, counter = 0x711, 0x717
    machine = haswell["series"]
    machine.set_msr(counter, 0, cpu=1)
    event = machine.open("uncore_pcu", 0x80, cpu=1)
    machine.set_msr(counter, 77, cpu=1)
    machine.writes()
    machine.set_online(1, False)
    assert machine.written(control) == [0x80]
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


def test_unbind_uses_a_freed_box_on_stock():
    with boot("stock", "haswell-ep") as machine:
        with pytest.raises(vm.GuestError, match="6b6b6b6b6b6b"):
            count_across_unbind(machine)


def test_unbind_keeps_the_count(haswell):
    for _ in range(3):
        assert count_across_unbind(haswell["series"]) == 77


def test_unbind_of_every_die_and_back(haswell):
    machine = haswell["series"]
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
        assert machine.written(0) == [1 << 22 | 1]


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
