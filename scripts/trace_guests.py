# SPDX-License-Identifier: GPL-2.0
"""A pytest plugin for coverage.sh: guests that boot TRACED_IMAGE get TRACE_OPTIONS."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import vm

_boot = vm.Guest.__init__


def _boot_traced(self: vm.Guest, image: Path, options: Sequence[str] = (), *, append: str = "",
                 **others: Any) -> None:
    if image == Path(os.environ["TRACED_IMAGE"]):
        options = [*options, *shlex.split(os.environ["TRACE_OPTIONS"])]
        append += " nokaslr"
    _boot(self, image, options, append=append, **others)


def pytest_configure() -> None:
    setattr(vm.Guest, "__init__", _boot_traced)
