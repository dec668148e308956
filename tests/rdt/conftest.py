# SPDX-License-Identifier: GPL-2.0
"""The `machine` fixture: a guest that is clean before each test, and checked after it."""

from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("rdt.judge")

from rdt.machine import Machine  # noqa: E402
from rdt.setups import STANDARD, Setup  # noqa: E402

MAX_PAUSED = 3


@pytest.fixture(scope="session")
def paused() -> Iterator[dict[Setup, Machine]]:
    """Machines that wait for their next test, the longest unused first."""
    machines: dict[Setup, Machine] = {}
    yield machines
    for guest in machines.values():
        guest.close()


@pytest.fixture
def machine(request: pytest.FixtureRequest, paused: dict[Setup, Machine]) -> Iterator[Machine]:
    """The Setup comes from an indirect parameter, or else from the nearest "on" mark."""
    mark = request.node.get_closest_marker("on")
    setup = getattr(request, "param", mark.args[0] if mark else STANDARD)
    guest = paused.pop(setup, None) or setup.boot()
    guest.qmp("cont")
    yield guest

    # Lockdep and KASAN report only once, so a guest that has complained is not used again.
    try:
        guest.reset()
        guest.check_log()
        if setup.shared:
            guest.qmp("stop")
            paused[setup] = guest
    finally:
        if setup not in paused:
            guest.close()
    if len(paused) > MAX_PAUSED:
        paused.pop(next(iter(paused))).close()
