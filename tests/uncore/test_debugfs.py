# SPDX-License-Identifier: GPL-2.0
"""The debugfs view shows what is in the registers, and survives boxes coming and going."""

import pytest

from .machine import DEBUGFS, boot
from .platforms import imc_channel


@pytest.fixture(scope="module")
def machine():
    with boot("series", "haswell-ep") as booted:
        yield booted


def rows(machine, name="boxes"):
    return machine.run(f"cat {DEBUGFS}/{name}").splitlines()[1:]


def test_root_only_and_read_only(machine):
    assert machine.run(f"stat -c '%a %u' {DEBUGFS}/*").splitlines() == ["400 0", "400 0"]
    assert machine.guest.attempt(f"echo 1 >{DEBUGFS}/boxes").status != 0

    machine.writes()
    assert rows(machine) and rows(machine, "global_status")
    assert not machine.writes()


def test_msr_box(machine):
    event = machine.open("uncore_ubox", 0x42, cpu=1)
    machine.set_msr(0x709, 0x1234, cpu=1)
    machine.set_msr(0x704, 0x99, cpu=1)
    assert [row for row in rows(machine) if row.startswith("uncore_ubox ")] == [
        "uncore_ubox 0 0 0x0 0x0", "uncore_ubox 0 1 0x0 0x0", "uncore_ubox 0 fixed 0x0 0x0",
        "uncore_ubox 1 0 0x400042 0x1234", "uncore_ubox 1 1 0x0 0x0",
        "uncore_ubox 1 fixed 0x0 0x99"]
    event.close()


def test_pci_boxes(machine):
    events = [machine.open("uncore_imc_1", 0x0304), machine.open("uncore_irp", 0x16)]
    machine.set_config(imc_channel(socket=0, channel=1), 0xa0, 0x5_0000_0006)
    assert {"uncore_imc_1 0 0 0x400304 0x500000006",
            "uncore_irp 0 0 0x400016 0x0"} <= set(rows(machine))
    for event in events:
        event.close()


def test_global_status(machine):
    machine.set_msr(0x701, 0x8, cpu=1)
    assert rows(machine, "global_status") == ["0 0x0", "1 0x8"]


def test_absent_boxes_are_left_out(machine):
    def boxes():
        return {tuple(row.split()[:2]) for row in rows(machine)}

    everything = boxes()
    channel = imc_channel(socket=0, channel=0)
    machine.set_bound(channel, False)
    assert everything - boxes() == {("uncore_imc_0", "0")}
    machine.set_bound(channel, True)

    machine.set_online(1, False)
    assert boxes() == {box for box in everything if box[1] == "0"}
    assert len(rows(machine, "global_status")) == 1
    machine.set_online(1, True)
    assert boxes() == everything


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["haswell-ep", "tiger-lake"])
def test_reading_during_hotplug_and_unbind(platform):
    with boot("series", platform) as machine:
        before = rows(machine)
        machine.run(f"(while [ ! -e /run/stop ]; do cat {DEBUGFS}/* || exit; done) >/dev/null &")
        for _ in range(10):
            for present in False, True:
                machine.set_online(1, present)
                if platform == "haswell-ep":
                    machine.set_bound(imc_channel(socket=0, channel=0), present)
        machine.run("touch /run/stop; wait $!")
        assert rows(machine) == before

        if platform == "tiger-lake":
            machine.set_mmio(0x5058, 0xabc)
            assert "uncore_imc_free_running_0 1 free:0x20ff - 0xabc" in rows(machine)
