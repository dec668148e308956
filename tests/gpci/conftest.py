# SPDX-License-Identifier: GPL-2.0
"""A stock and a series guest for each configuration. What needs a second kernel is slow."""

import contextlib
import functools

import pytest

from .hypervisor import Firmware
from .partition import boot


@pytest.fixture(scope="package",
                params=["powerpc", pytest.param("powerpc-be", marks=pytest.mark.slow)])
def config(request):
    return request.param


@pytest.fixture(params=["series", pytest.param("stock", marks=pytest.mark.slow)])
def tree(request):
    return request.param


@pytest.fixture(scope="package")
def running(config):
    """Boot each tree on first use. A test that may damage a kernel boots its own instead."""
    with contextlib.ExitStack() as guests:
        yield functools.cache(lambda tree: guests.enter_context(boot(tree, config)))


def lend(partition):
    """Whatever the test does, the kernel must not complain. Between tests it takes no CPU."""
    partition.firmware = Firmware()
    partition.guest.qmp("cont")
    yield partition
    partition.guest.qmp("stop")
    partition.guest.check_log()


@pytest.fixture
def stock(running):
    yield from lend(running("stock"))


@pytest.fixture
def series(running):
    yield from lend(running("series"))


@pytest.fixture
def guest(running, tree):
    """The test runs once on each."""
    yield from lend(running(tree))
