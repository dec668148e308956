# SPDX-License-Identifier: GPL-2.0
"""What becomes of open events when a die goes offline or a device is unbound."""

import pytest

import vm

from .machine import PMUS, bind_command, boot, option, symbols
from .platforms import imc_channel, qpi_filter, qpi_port

FREE_RUNNING_IMC = "uncore_imc_free_running_0"
DATA_TOTAL, DATA_TOTAL_COUNTER = 0x10ff, 0x5040
CAS_COUNT_READ, PCI_COUNTER_0 = 0x0304, 0xa0
PCU_CONTROL_0 = 0x711
QPI_MATCHES, QPI_MATCH_0, QPI_CONTROL_0 = 0x38, 0x228, 0xd8
ENABLE = 1 << 22


@pytest.fixture(scope="module")
def series(config):
    with boot("series", "haswell-ep", config=config) as machine:
        yield machine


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


def test_offline_keeps_the_count(config):
    with boot("series", "tiger-lake", config=config) as machine:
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
def test_offline_leaves_a_box_without_init_alone(config):
    """Nehalem has no ->init_box(). Its global enable is written around every change of events."""
    counter, control = 0x3b0, 0x3c0
    with boot("series", "nehalem", config=config) as machine:
        event = machine.open("uncore", 0x2c, cpu=1)
        machine.set_msr(counter, 77, cpu=1)
        machine.writes()
        machine.set_online(1, False)
        assert [write for write in machine.writes() if write.unit == 1] == [("msr", 1, control, 0)]
        assert event.count() == 77


@pytest.mark.slow
def test_offline_waits_once():
    addresses = symbols(vm.kernel("series", "x86"))
    driver = [span for name, span in addresses.items() if name.startswith("uncore_")]
    trace = option("trace", addresses["synchronize_rcu_expedited"].start)
    with boot("series", "tiger-lake", cores=2, model=[trace]) as machine:
        def waits(cpu):
            machine.writes()
            machine.set_online(cpu, False)
            return sum(any(call.value in span for span in driver)
                       for call in machine.writes() if call.space == "call")

        assert (waits(2), waits(3)) == (0, 1)


@pytest.mark.slow
def test_offline_migrates_within_a_die(config):
    with boot("series", "tiger-lake", config=config, cores=2) as machine:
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


def runs(machine, event):
    before = event.time_running()
    machine.run("sleep 0.2")
    return event.time_running() > before


def test_open_event_pauses_while_unbound(series):
    machine, channel = series, imc_channel(socket=1, channel=0)
    machine.set_config(channel, PCI_COUNTER_0, 0)
    event = machine.open("uncore_imc_0", CAS_COUNT_READ, cpu=1)
    machine.set_config(channel, PCI_COUNTER_0, 77)

    machine.set_bound(channel, False)
    machine.set_config(channel, PCI_COUNTER_0, 1000)
    ran_unbound = runs(machine, event)
    machine.set_bound(channel, True)
    ran_again = runs(machine, event)
    machine.set_config(channel, PCI_COUNTER_0, 1005)
    count = event.count()
    event.close()
    assert (ran_unbound, ran_again, count) == (False, True, 82)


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


@pytest.mark.slow
def test_multiplexing_timer_goes_with_the_pmu(config):
    """An event that waits for its box keeps that timer queued, in memory of the PMU's."""
    with boot("series", "haswell-ep", config=config) as machine:
        machine.run(f"echo 3000 >{PMUS}/uncore_imc_1/perf_event_mux_interval_ms")
        event = machine.open("uncore_imc_1", CAS_COUNT_READ)
        machine.run("; ".join(bind_command(imc_channel(socket, 1), False) for socket in (0, 1)))
        event.close()
        machine.run("sleep 4")
        assert "uncore_imc_1" not in machine.pmus()


def unbind_during_start(tree, config, held):
    """Unbind a QPI filter while CPU 1, which starts an event, is held at a register.

    Returns whether the unbind ended meanwhile, and the writes before and after CPU 1 was let go.
    """
    with boot(tree, "haswell-ep", config=config, append="irqaffinity=0",
              model=[option("hold", *held)]) as machine:
        request = f"open {machine.pmu_type('uncore_qpi_0'):x} 1 {QPI_MATCHES:x} 1 1"
        machine.run("taskset -p 1 $$; mkfifo /run/go")
        machine.run(f"taskset 2 sh -c 'read -r go </run/go; echo {request} | events' >/dev/null &")
        machine.run("exec 5>/run/go")
        machine.run("echo >&5")
        with machine.holding():
            machine.guest.start(bind_command(qpi_filter(socket=1), False))
            unbound = machine.guest.answers_within(5)
            before = machine.writes()
        assert machine.guest.wait().status == 0
        machine.run("wait $!")
        return unbound, before, machine.writes()


def filter_writes_after_unbind(tree, config):
    """CPU 1 is held in the first of its four writes to the filter."""
    function = qpi_filter(socket=1)
    unbound, _, after = unbind_during_start(tree, config, (function, QPI_MATCH_0))
    writes = [write for write in after if write.unit == function]
    assert len(writes) == 4
    return len(writes) if unbound else 0


def starts_with_its_filter(tree, config):
    """CPU 1 is held as it first reads the counter: too late for the event to be turned away."""
    port = qpi_port(socket=1)
    _, before, after = unbind_during_start(tree, config, (port, PCI_COUNTER_0))
    start = after.index(("pci", port, QPI_CONTROL_0, ENABLE | QPI_MATCHES))
    return ("pci", qpi_filter(socket=1), QPI_MATCH_0, 1) in before + after[:start]


@pytest.mark.slow
def test_qpi_filter_is_written_after_unbind_on_stock():
    assert filter_writes_after_unbind("stock", "x86") == 4


@pytest.mark.slow
def test_qpi_filter_unbind_waits(config):
    assert filter_writes_after_unbind("series", config) == 0


@pytest.mark.slow
def test_starting_qpi_event_misses_its_filter_on_stock():
    assert not starts_with_its_filter("stock", "x86")


@pytest.mark.slow
def test_starting_qpi_event_gets_its_filter(config):
    assert starts_with_its_filter("series", config)


def test_unfiltered_qpi_event_waits_only_for_a_stale_filter(series):
    machine, function = series, qpi_filter(socket=1)

    def runs_unbound():
        machine.set_bound(function, False)
        event = machine.open("uncore_qpi_0", QPI_MATCHES, cpu=1)
        ran = runs(machine, event)
        event.close()
        machine.set_bound(function, True)
        return ran

    ran_at_first = runs_unbound()
    machine.open("uncore_qpi_0", QPI_MATCHES, 0x1c00, 0x1f80, cpu=1).close()
    assert (ran_at_first, runs_unbound()) == (True, False)


def test_filtered_qpi_event_waits_for_its_filter(series):
    machine, function = series, qpi_filter(socket=0)
    machine.set_bound(function, False)
    event = machine.open("uncore_qpi_0", QPI_MATCHES, 0x1c00, 0x1f80)
    ran_unbound = runs(machine, event)
    machine.writes()
    machine.set_bound(function, True)
    ran_again = runs(machine, event)
    event.close()
    assert (ran_unbound, ran_again) == (False, True)
    assert ("pci", function, QPI_MATCH_0, 0x1c00) in machine.writes()
