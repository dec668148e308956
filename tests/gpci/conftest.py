# SPDX-License-Identifier: GPL-2.0
"""A stock and a series guest, side by side, for each configuration."""

import pytest

from .hypervisor import Firmware
from .partition import boot


@pytest.fixture(scope="package",
                params=["powerpc", pytest.param("powerpc-be", marks=pytest.mark.slow)])
def config(request):
    return request.param


@pytest.fixture(scope="package")
def running_stock(config):
    with boot("stock", config) as partition:
        yield partition


@pytest.fixture(scope="package")
def running_series(config):
    with boot("series", config) as partition:
        yield partition


@pytest.fixture
def stock(running_stock):
    """A test that may damage the stock kernel boots one of its own instead."""
    running_stock.firmware = Firmware()
    return running_stock


@pytest.fixture
def series(running_series):
    """Whatever the test does, the kernel must not complain."""
    running_series.firmware = Firmware()
    yield running_series
    running_series.guest.check_log()
