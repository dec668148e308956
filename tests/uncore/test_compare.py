# SPDX-License-Identifier: GPL-2.0
"""The series shows users the same files as stock, and tells the hardware the same."""

import functools
import re
from dataclasses import dataclass, field

import pytest

from .machine import DEBUGFS, PMUS, boot
from .platforms import PLATFORMS

pytestmark = pytest.mark.slow

NEHALEM = {"nehalem", "westmere"}

# Sapphire Rapids has it in bit 16, and the rest in bit 19.
TID_EN = 1 << 16 | 1 << 19
FILTER = 0xa5c3_96e1_7b5d_3f29
# Each is tried with all 256 event codes: plain, then with filters in play.
SWEEPS = [(0, 0), (0x0300, FILTER), (0x1000 | TID_EN, FILTER), (0x1000, 0)]

NEW_NEHALEM_FORMATS = {
    "uncore/format/match_addr": "config1:0-39\n",
    "uncore/format/match_opc": "config1:40-43\n",
    "uncore/format/match_mc": "config1:44-47\n",
    "uncore/format/match_sel": "config1:61-63\n",
    "uncore/format/snoop_to_s": "config2:0-3\n",
    "uncore/format/snoop_to_i": "config2:4-7\n",
}
OCC_EDGE = {r"pcu/format/occ_edge": "config:31\n"}
PCU_THRESH = {r"pcu/format/thresh": "config:24-28\n"}
CHA_TID = {r"cha_\d+/format/filter_tid": "config1:0-8\n"}
# The format files that stock has wrong, and what they say now. None is a file that has gone.
CORRECTED_FILES = {
    "nehalem-ex": {r"mbox_\d/format/filter_mask": "config2:34-60\n"},
    "sandy-bridge-ep": OCC_EDGE,
    "ivy-bridge-ep": OCC_EDGE | {r"\w+/format/inv": None},
    "haswell-ep": OCC_EDGE | {r"ubox/format/filter_cid": "config1:1-5\n"},
    "broadwell-ep": OCC_EDGE,
    "skylake-sp": PCU_THRESH,
    "knights-mill": {r"cha_\d+/format/filter_link": None},
    "snow-ridge": PCU_THRESH | CHA_TID,
    "ice-lake-sp": PCU_THRESH | CHA_TID,
}

# The registers that stock programs wrongly. test_fixes.py and test_filters.py check their values.
CORRECTED = {
    "haswell-ep": {"uncore_pcu": 0x715, "uncore_ubox": 0x707},
    "broadwell-ep": {"uncore_pcu": 0x715},
    "skylake-sp": {"uncore_pcu": 0x715, "uncore_upi_0": 0x354},
    "snow-ridge": {"uncore_pcu": 0x1efc, "uncore_cha_5": 0x1c55, "uncore_m2m": 0x46c},
    "ice-lake-sp": {"uncore_pcu": 0x715, "uncore_upi_0": 0x354, "uncore_m2m_0": 0x46c},
    "sapphire-rapids": {"uncore_cha_1": 0x201e},
}
# The bits that stock drops and the series refuses, which the sweeps leave out: see test_filters.py.
REFUSED = {("skylake-sp", "uncore_pcu"): 0x3f00, ("ice-lake-sp", "uncore_pcu"): 0x3f00}
# The bits that stock fails to force on in a register.
FORCED = {"knights-mill": {0xfc2: 0x23}}

# The per-port selectors of the Nehalem-EX R-box, which the view leaves out.
NOT_IN_DEBUGFS = {"nehalem-ex": {*range(0xe04, 0xe10), *range(0xe24, 0xe30), *range(0xe60, 0xea0)}}
MARK = 0x5a5a_0000


@dataclass
class Survey:
    pmus: list
    files: dict
    boot_writes: list
    opened: dict
    writes: dict
    idle: list = field(default_factory=list)
    marks: dict = field(default_factory=dict)
    marked: dict = field(default_factory=dict)


def read_files(machine):
    """Every format and event file, to the byte."""
    names = machine.run(f"cd {PMUS}; ls -1d uncore*/format/* uncore*/events/* 2>/dev/null; :")
    dump = machine.run("tail -v -n +1 uncore*/format/* uncore*/events/* 2>/dev/null; "
                       "cd /; printf '\\n==> end <==\\n.'")
    _, *parts = re.split(r"\n?==> (\S+) <==\n", dump)
    files = dict(zip(parts[::2], parts[1::2]))
    return {name: files[name] for name in names.split()}


def mark_registers(machine, result):
    """Give each register that the driver has written a value of its own, and look for them."""
    for pmu, writes in result.writes.items():
        for space, unit, register in sorted({write[:3] for write in writes}):
            if (space, unit, register) not in result.marks:
                mark = MARK + len(result.marks)
                result.marks[space, unit, register] = pmu, mark
                if space == "msr":
                    machine.set_msr(register, mark)
                else:
                    machine.set_config(unit, register, mark, size=4)
    result.marked = {name: machine.rows(name) for name in machine.run(f"ls -1 {DEBUGFS}").split()}


@functools.cache
def survey(tree, platform):
    with boot(tree, platform, sockets=1, cores=2) as machine:
        result = Survey(machine.pmus(), read_files(machine), machine.writes(), {}, {})
        if tree == "series":
            result.idle = machine.rows("boxes")
        for pmu in PLATFORMS[platform].pmus.split():
            pmu_type = machine.pmu_type(pmu)
            result.opened[pmu] = []
            for config, config1 in SWEEPS:
                config &= ~REFUSED.get((platform, pmu), 0)
                # The series gives these a meaning on Nehalem: see test_nehalem.py.
                extra = 0 if platform in NEHALEM else config1
                result.opened[pmu] += machine.request("sweep", pmu_type, 0, config, extra, extra)
            result.writes[pmu] = machine.writes()
        if tree == "series":
            mark_registers(machine, result)
    return result


@pytest.mark.parametrize("platform", PLATFORMS)
def test_sysfs_files(platform):
    stock, series = survey("stock", platform), survey("series", platform)
    assert series.pmus == stock.pmus
    assert {name.split("/")[0] for name in stock.files} == set(stock.pmus)

    expected = dict(stock.files)
    for pattern, text in CORRECTED_FILES.get(platform, {}).items():
        names = [name for name in stock.files if re.fullmatch(f"uncore_{pattern}", name)]
        assert names and text not in map(stock.files.get, names)
        expected.update(dict.fromkeys(names, text))
    if platform in NEHALEM:
        expected.update(NEW_NEHALEM_FORMATS)
    assert series.files == {name: text for name, text in expected.items() if text}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_register_writes(platform, record_property):
    stock, series = survey("stock", platform), survey("series", platform)
    assert sorted(series.boot_writes) == sorted(stock.boot_writes)

    forced = FORCED.get(platform, {})
    # The series' clock box refuses events that it cannot count: see test_fixes.py.
    for pmu in stock.writes.keys() - {"uncore_clock"}:
        assert series.opened[pmu] == stock.opened[pmu], pmu
        old = [write._replace(value=write.value | forced.get(write.register, 0))
               for write in stock.writes[pmu]]
        new = series.writes[pmu]
        corrected = CORRECTED.get(platform, {}).get(pmu)
        assert (new != old) == (corrected is not None), pmu
        assert ([write for write in new if write.register != corrected] ==
                [write for write in old if write.register != corrected]), pmu

    assert all(any(opened) for opened in stock.opened.values())
    assert any(stock.writes.values())
    record_property("files", len(stock.files))
    record_property("writes", sum(map(len, stock.writes.values())))


@pytest.mark.parametrize("platform", sorted(PLATFORMS.keys() - NEHALEM))
def test_only_nehalem_writes_its_filters(platform):
    series = survey("series", platform)
    written = {write.register for writes in (series.boot_writes, *series.writes.values())
               for write in writes if write.space == "msr"}
    assert written
    assert not written & {0x301, 0x396}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_debugfs_shows_every_pmu(platform):
    series = survey("series", platform)
    rows = [row.split() for row in series.idle]
    assert {pmu for pmu, *_ in rows} == set(series.pmus)
    # No event has run yet, so anything else was read from the wrong place.
    assert {(control, counter) for *_, control, counter in rows} <= {("0x0", "0x0"), ("-", "0x0")}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_debugfs_shows_what_the_driver_writes(platform):
    series = survey("series", platform)
    assert series.marks
    missing = []
    for (space, _, register), (pmu, mark) in series.marks.items():
        rows = [row for name in ("boxes", "registers") for row in series.marked[name]
                if row.startswith(f"{pmu} ")] + series.marked.get("global_control", [])
        if not any(f"{mark:x}" in row for row in rows):
            missing.append((space, register))
    assert [(space, hex(register)) for space, register in missing
            if register not in NOT_IN_DEBUGFS.get(platform, ())] == []
