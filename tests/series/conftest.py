# SPDX-License-Identifier: GPL-2.0
"""The real series, applied to the real base."""

from pathlib import Path

import pytest

from stack import shell


@pytest.fixture(scope="session")
def series() -> Path:
    """The kernel tree with both series applied by "git am --whitespace=error"."""
    return Path(shell("tree_path series"))
