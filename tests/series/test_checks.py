# SPDX-License-Identifier: GPL-2.0
"""The per-patch check finds a fault of each kind that is planted for it."""

import os
import subprocess

import pytest

from stack import PROJECT, shell

SOURCE = "arch/x86/events/probe.c"
PAGE = "Documentation/admin-guide/perf/index.rst"
FAULTS = """
void planted_later(void);

/**
 * planted() - Its parameter is not described.
 */
int planted(int __user *pointer)
{
    planted_later();
    return *pointer;
}
"""
PATCHES = [(SOURCE, FAULTS), (SOURCE, "void planted_later(void) { }\n"),
           (PAGE, "\n:ref:`planted-label`, and :doc:`/process/howto`\n")]


@pytest.mark.slow
def test_planted_faults(series, tmp_path):
    code = 'bare_worktree base; cd "$SCRATCH/am"\n'
    for number, (name, text) in enumerate(PATCHES):
        (tmp_path / str(number)).write_text(text)
        code += (f"git checkout -q -- {name}; cat '{tmp_path}/{number}' >>{name}\n"
                 f"git add {name}; plain_git commit -qm 'Fault {number}'\n")
    tip = shell(code + "git rev-parse HEAD")

    result = subprocess.run([PROJECT / "scripts/check.sh", "patches"], text=True, check=False,
                            env={**os.environ, "KBRANCH": tip}, capture_output=True)
    assert result.returncode
    for complaint in ("no previous prototype", "dereference of noderef expression",
                      "'pointer' not described", "Fault 0: would not link: planted_later",
                      "undefined label: 'planted-label'"):
        assert complaint in result.stderr, result.stderr
    assert "Fault 1: would not link" not in result.stderr and "howto" not in result.stderr
