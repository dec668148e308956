# SPDX-License-Identifier: GPL-2.0
"""What all tests share. This file's presence also lets them "import vm"."""

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: runs in make test-full, not in make test")
    config.addinivalue_line("markers", "on(setup): the machine that a test in rdt/ runs on")
