# SPDX-License-Identifier: GPL-2.0
"""The three files of the follow-up series."""

import errno

import pytest

from .hypervisor import CAPABILITIES, DISPATCH_TIMEBASE, H_AUTHORITY, Firmware, Reply
from .partition import boot
from .tables import EXTRA_TABLES, FREQUENCY, MEMORY, POWER_MODE, TABLES, digest, text


@pytest.mark.parametrize("table", EXTRA_TABLES, ids=lambda table: table.name)
def test_file(series, table):
    assert series.modes("interface")[table.name] == (0o444 if table is MEMORY else 0o400)
    assert series.show(table) == text(series.firmware.tables[table.request])
    series.firmware.hook = lambda request: Reply(H_AUTHORITY)
    assert series.show(table) == errno.EPERM


@pytest.mark.parametrize("table", [FREQUENCY, POWER_MODE], ids=lambda table: table.name)
def test_either_side_of_the_page(series, table):
    records = table.records(table.capacity(series.page_size) + 1)
    series.firmware.tables[table.request] = records[:-1]
    assert series.digest(table) == digest(records[:-1])
    series.firmware.tables[table.request] = records
    assert series.show(table) == errno.EFBIG


@pytest.mark.parametrize("lacking", [
    FREQUENCY, pytest.param(POWER_MODE, marks=pytest.mark.slow),
    pytest.param(MEMORY, marks=pytest.mark.slow)], ids=lambda table: table.name)
def test_hidden_where_firmware_lacks_it(lacking):
    firmware = Firmware()
    del firmware.tables[lacking.request]
    with boot("series", "powerpc", firmware, cpus=1) as guest:
        shown = guest.modes("interface")
    tables = TABLES + EXTRA_TABLES
    assert [table for table in tables if table.name not in shown] == [lacking]

    # In particular, the kernel never makes a lab request.
    assert set(firmware.calls) == {CAPABILITIES, DISPATCH_TIMEBASE, *(t.request for t in tables)}
