# SPDX-License-Identifier: GPL-2.0
"""The harness itself."""

import multiprocessing
import os
import select
import signal
import tempfile

import pytest

from rdt import setups
from rdt.machine import Machine, series_kernel


@pytest.mark.slow
def test_a_guest_does_not_outlive_a_run_that_is_killed(tmp_path):
    image = series_kernel()
    ours, theirs = multiprocessing.Pipe()

    def boot():
        tempfile.tempdir = str(tmp_path)
        theirs.send(Machine(image, setups.STANDARD.hardware)._qemu.pid)
        signal.pause()

    run = multiprocessing.get_context("fork").Process(target=boot, daemon=True)
    run.start()
    theirs.close()
    with open(os.pidfd_open(ours.recv())) as guest:
        run.kill()
        if not select.select([guest], [], [], 10)[0]:
            signal.pidfd_send_signal(guest.fileno(), signal.SIGKILL)
            raise AssertionError("QEMU is still running")
