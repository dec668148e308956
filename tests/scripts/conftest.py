# SPDX-License-Identifier: GPL-2.0
"""A copy of the project's scripts around a kernel of a few files."""

from pathlib import Path

import pytest

from sandbox import Sandbox


@pytest.fixture
def empty(tmp_path: Path) -> Sandbox:
    """A project with no patches and nothing in its cache."""
    return Sandbox(tmp_path)


@pytest.fixture
def box(empty: Sandbox) -> Sandbox:
    """The same, after a small series has been written and exported."""
    empty.write_series()
    return empty
