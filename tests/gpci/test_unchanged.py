# SPDX-License-Identifier: GPL-2.0
"""What worked on the stock kernel is the same on the series."""

import errno

import pytest

from .hypervisor import H_AUTHORITY, H_HARDWARE, H_NOT_AVAILABLE, Firmware, Reply
from .partition import PMU, boot
from .tables import DOMAINS, EXTRA_TABLES, PARTITIONS, TABLES, partition, text

each_table = pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)


def files(guest, folder):
    added = {table.name for table in EXTRA_TABLES}
    return {name: (mode, guest.cat(f"{PMU}/{folder}/{name}"))
            for name, mode in guest.modes(folder).items() if name not in added}


@pytest.mark.parametrize("folder, count", [("format", 10), ("events", 23), ("interface", 11)])
def test_names_modes_and_contents(stock, series, folder, count):
    found = files(series, folder)
    assert found == files(stock, folder)
    assert len(found) == count


def test_files_of_the_pmu_itself(stock, series):
    assert series.modes(".") == stock.modes(".")
    assert series.cat(f"{PMU}/cpumask") == stock.cat(f"{PMU}/cpumask") == "0\n"


@each_table
@pytest.mark.parametrize("count, per_reply", [(0, 9), (1, 9), (30, 2), (30, 29), (30, 30)])
def test_table_in_pieces(stock, series, table, count, per_reply):
    for guest in stock, series:
        guest.firmware = Firmware(tables={table.request: table.records(count)},
                                  per_reply=per_reply)
        assert guest.show(table) == text(table.records(count))
    assert series.firmware.calls == stock.firmware.calls


@each_table
def test_largest_table_that_fits(stock, series, table):
    records = table.records(table.capacity(series.page_size))
    for guest in stock, series:
        guest.firmware.tables[table.request] = records
        assert guest.show(table) == text(records)


def test_partitions_of_different_sizes(stock, series):
    """With 64K pages, replies end in the middle of a partition's domains."""
    records = [partition(number, list(range(number % 9)))
               for number in range(series.page_size // 300)]
    for guest in stock, series:
        guest.firmware.tables[PARTITIONS.request] = records
        assert guest.show(PARTITIONS) == text(records)


@each_table
@pytest.mark.parametrize("rc, error", [(H_AUTHORITY, errno.EPERM), (H_HARDWARE, errno.EIO)])
@pytest.mark.parametrize("call", [1, 2])
def test_table_errors(stock, series, table, rc, error, call):
    for guest in stock, series:
        firmware = guest.firmware = Firmware(per_reply=2)
        firmware.hook = lambda request: Reply(rc) if firmware.calls[request] == call else None
        assert guest.show(table) == error


@pytest.mark.parametrize("rc, error", [(H_AUTHORITY, errno.EPERM), (H_HARDWARE, errno.EINVAL)])
def test_failure_at_open(stock, series, rc, error):
    for guest in stock, series:
        guest.firmware.hook = lambda request: Reply(rc)
        with pytest.raises(OSError) as refusal, guest.event():
            pass
        assert refusal.value.errno == error


@pytest.mark.parametrize("processors", [1, 85])
def test_counting(stock, series, processors):
    for guest in stock, series:
        guest.firmware.processors = processors
        with guest.event() as event:
            guest.command("enable", event)
            guest.firmware.counter += 1000
            assert guest.command("read", event) == "1000"


def test_affinity_score_in_lparcfg(stock, series):
    for guest in stock, series:
        guest.firmware.tables[PARTITIONS.request] = [partition(1, [0], score=73)]
        assert "\npartition_affinity_score=73\n" in guest.cat("/proc/powerpc/lparcfg")
        guest.firmware.hook = lambda request: Reply(H_AUTHORITY)
        assert "affinity_score" not in guest.cat("/proc/powerpc/lparcfg")


@pytest.mark.slow
@pytest.mark.parametrize("tree", ["stock", "series"])
@pytest.mark.parametrize("cpu, rc, shown", [
    ("power9", None, False), ("power10", H_NOT_AVAILABLE, False), ("power10", H_AUTHORITY, True)])
def test_tables_come_all_or_none(tree, cpu, rc, shown):
    firmware = Firmware(
        hook=lambda request: Reply(rc) if rc and request == DOMAINS.request else None)
    with boot(tree, "powerpc", firmware, cpus=1, options=["-cpu", cpu]) as guest:
        assert {table.name in guest.modes("interface") for table in TABLES} == {shown}
