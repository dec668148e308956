# SPDX-License-Identifier: GPL-2.0
"""What counts as a right answer."""

import contextlib
from collections.abc import Iterator

import pytest

from rdt.actor import Reading

TOLERANCE = 0.02


def exact(reading: Reading, truth: int) -> None:
    """The figure is counted throughout, and true to the byte."""
    assert reading.whole, reading
    assert reading.value == truth


def close(reading: Reading, truth: int, slack: int = 0) -> None:
    """The figure is counted throughout, and within the tolerance plus `slack` bytes."""
    assert reading.whole, reading
    assert abs(reading.value - truth) <= TOLERANCE * truth + slack, (reading, truth)


def honest_bandwidth(reading: Reading, truth: int) -> None:
    """The figure is right, or it is flagged and holds nothing that did not happen."""
    if reading.flagged:
        assert 0 <= reading.value <= truth * (1 + TOLERANCE), (reading, truth)
    else:
        close(reading, truth)


def honest_occupancy(reading: Reading, truth: int, slack: int = 0) -> None:
    """The figure is right or not counted. perf would scale anything in between."""
    assert reading.enabled > 0
    if reading.running:
        close(reading, truth, slack)


def not_counted(reading: Reading) -> None:
    assert reading.enabled > 0 and reading.running == 0, reading


@contextlib.contextmanager
def refused(errno: int) -> Iterator[None]:
    """An actor's call in the block fails with this errno."""
    with pytest.raises(OSError) as failure:
        yield
    assert failure.value.errno == errno, failure.value
