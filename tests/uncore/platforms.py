# SPDX-License-Identifier: GPL-2.0
"""The processors that the tests boot: enough of each for the driver to find its boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

# RAM that the guest leaves alone, and that stands in for the memory controller's MMIO.
MCHBAR = 0x1000_0000
MCHBAR_SIZE = 0x10_0000
MCHBAR_ENABLED = {0x48: MCHBAR | 1}

SOCKET_BUSES = (0x7f, 0xff)


def bdf(bus: int, slot: int, function: int = 0) -> int:
    return bus << 8 | slot << 3 | function


@dataclass(frozen=True)
class Function:
    """An Intel PCI function, and the dwords of its configuration space that are not 0."""

    bdf: int
    device: int
    config: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Platform:
    """`cpu` is QEMU's name. `pmus` has one PMU of each kind, as named with two cores a socket.

    `msrs` and the quadwords of `memory` are what firmware leaves there.
    """

    cpu: str
    pmus: str
    functions: tuple[Function, ...] = ()
    msrs: Mapping[int, int] = field(default_factory=dict)
    memory: Mapping[int, int] = field(default_factory=dict)


def _xeon(ubox: int, *devices: int) -> tuple[Function, ...]:
    """Two sockets of a Sandy Bridge-EP to Broadwell-EP. The U-box tells which bus is which."""
    node_id, node_map, identity_map = 0x40, 0x54, 0o10
    functions = []
    for socket, bus in enumerate(SOCKET_BUSES):
        functions.append(Function(bdf(bus, 0), ubox, {node_id: socket, node_map: identity_map}))
        functions += [Function(bdf(bus, slot), device) for slot, device in enumerate(devices, 1)]
    return tuple(functions)


def imc_channel(socket: int, channel: int) -> int:
    """The function of a Haswell-EP memory channel, of which the model has two a socket."""
    return bdf(SOCKET_BUSES[socket], 1 + channel)


def qpi_port(socket: int) -> int:
    """The function that has the counters of a Haswell-EP's first QPI port."""
    return bdf(SOCKET_BUSES[socket], 5)


def qpi_filter(socket: int) -> int:
    """The function that has the match and mask of a Haswell-EP's first QPI port."""
    return bdf(SOCKET_BUSES[socket], 7)


class Unit(NamedTuple):
    """A box in a discovery table. The last three are offsets from `control`."""

    type: int
    id: int
    access: int
    control: int
    event_control: int
    counter: int
    status: int


BY_MSR, BY_MMIO, BY_PCI = range(3)
DISCOVERY_TABLE = MCHBAR + 0x8_0000
# BAR 0, and a vendor-specific capability which says that it points at the table.
DISCOVERY_DEVICE = {0x10: DISCOVERY_TABLE, 0x100: 0x1_0023, 0x108: 1}


def _discovery_table(global_control: int, *units: Unit) -> dict[int, int]:
    stride, counters, width = 4, 4, 48
    entries = [(stride << 8 | len(units) << 16, global_control, 0)]
    entries += [(counters | unit.event_control << 8 | width << 16 | unit.counter << 24 |
                 unit.status << 32 | unit.access << 62, unit.control, unit.type | unit.id << 16)
                for unit in units]
    return {DISCOVERY_TABLE + 8 * (stride * row + column): value
            for row, entry in enumerate(entries) for column, value in enumerate(entry)}


# The memory controller of Snow Ridge and Ice Lake-SP gives its base in units of 8 MiB.
_MEMORY_CONTROLLER = Function(bdf(0x7f, 6), 0x3451, {0xd0: MCHBAR >> 23})

# Later parts are told apart by slot and function, and a slot needs a function 0 to be scanned.
_FILLER = 0xfffe

PLATFORMS = {
    "nehalem": Platform("Nehalem", "uncore"),
    "westmere": Platform("Westmere", "uncore"),
    "nehalem-ex": Platform(
        "Nehalem,model=46",
        "uncore_ubox uncore_cbox_1 uncore_bbox_1 uncore_sbox_1 uncore_mbox_1 uncore_rbox_1 "
        "uncore_wbox"),
    "sandy-bridge": Platform(
        "SandyBridge", "uncore_cbox_1 uncore_arb uncore_imc",
        (Function(bdf(0x7f, 0), 0x0100, MCHBAR_ENABLED),)),
    "sandy-bridge-ep": Platform(
        "SandyBridge,model=45",
        "uncore_ubox uncore_cbox_1 uncore_pcu uncore_imc_0 uncore_qpi_0 uncore_ha",
        _xeon(0x3ce0, 0x3cb0, 0x3c41, 0x3c86, 0x3c46)),
    "ivy-bridge-ep": Platform(
        "IvyBridge,model=62",
        "uncore_ubox uncore_cbox_1 uncore_pcu uncore_imc_0 uncore_irp uncore_qpi_0",
        _xeon(0x0e1e, 0x0eb4, 0x0e39, 0x0e32, 0x0e86)),
    "haswell-ep": Platform(
        "Haswell,model=63",
        "uncore_ubox uncore_cbox_1 uncore_sbox_3 uncore_pcu uncore_imc_1 uncore_ha_0 uncore_irp "
        "uncore_qpi_0",
        _xeon(0x2f1e, 0x2fb0, 0x2fb1, 0x2f30, 0x2f39, 0x2f32, 0x2f3a, 0x2f86)),
    "broadwell-ep": Platform(
        "Broadwell,model=79",
        "uncore_ubox uncore_cbox_1 uncore_sbox_1 uncore_pcu uncore_imc_0 uncore_ha_0 uncore_irp "
        "uncore_qpi_0 uncore_r2pcie uncore_r3qpi_0",
        _xeon(0x6f1e, 0x6fb0, 0x6f30, 0x6f39, 0x6f32, 0x6f86, 0x6f34, 0x6f36)),
    "skylake-sp": Platform(
        "Skylake-Server",
        "uncore_ubox uncore_cha_2 uncore_iio_5 uncore_iio_free_running_5 uncore_irp_5 uncore_pcu "
        "uncore_m2m_0 uncore_upi_0",
        (Function(bdf(0x7f, 0), 0x2014, {0xd4: 0o10}),
         Function(bdf(0x7f, 1), 0x2083, {0x9c: 0b111}),  # three CHAs
         Function(bdf(0x7f, 8), 0x2066),
         Function(bdf(0x7f, 14), 0x2058))),
    "knights-mill": Platform(
        "KnightsMill", "uncore_ubox uncore_cha_37 uncore_pcu uncore_irp uncore_imc_0",
        (Function(bdf(0x7f, 5), _FILLER), Function(bdf(0x7f, 5, 6), 0x7814),
         Function(bdf(0x7f, 8), _FILLER), Function(bdf(0x7f, 8, 2), 0x7843),
         Function(bdf(0x7f, 12), _FILLER), Function(bdf(0x7f, 12, 1), 0x7817))),
    "snow-ridge": Platform(
        "Snowridge", "uncore_ubox uncore_cha_5 uncore_pcu uncore_m2m uncore_imc_1",
        (Function(bdf(0x7f, 0), 0x3460, {0xd4: 0o10}), _MEMORY_CONTROLLER,
         Function(bdf(0x7f, 12), 0x344a))),
    "ice-lake-sp": Platform(
        "Skylake-Server,model=106",
        "uncore_ubox uncore_cha_2 uncore_iio_3 uncore_pcu uncore_m2m_0 uncore_upi_0 uncore_imc_1",
        (Function(bdf(0x7f, 0), 0x3450, {0xd4: 0o10}), _MEMORY_CONTROLLER,
         Function(bdf(0x7f, 1), 0x345b, {0x9c: 0b111}),  # three CHAs
         Function(bdf(0x7f, 2), _FILLER), Function(bdf(0x7f, 2, 1), 0x3441),
         Function(bdf(0x7f, 12), 0x344a))),
    "sapphire-rapids": Platform(
        "Skylake-Server,model=143", "uncore_cha_1 uncore_m2m uncore_imc",
        (Function(bdf(0x7f, 0), 0x3250, {0xd4: 0o10}),
         Function(bdf(0x7f, 1), 0x09a7, DISCOVERY_DEVICE), Function(bdf(0x7f, 12), 0x324a),
         Function(bdf(0x7f, 13), _FILLER)),
        memory=_discovery_table(
            0x2ff0, Unit(0, 0, BY_MSR, 0x2000, 2, 8, 1), Unit(0, 1, BY_MSR, 0x2010, 2, 8, 1),
            Unit(6, 0, BY_MMIO, MCHBAR + 0x2_2800, 0x40, 8, 0x5c),
            Unit(7, 0, BY_PCI, bdf(0x7f, 12) << 12 | 0x438, 0x30, 8, 4),
            # HBM and MDF boxes have no accessors of their own, so these get the generic ones.
            Unit(14, 0, BY_MMIO, MCHBAR + 0x3_0000, 0x40, 8, 0x5c),
            Unit(11, 0, BY_PCI, bdf(0x7f, 13) << 12 | 0x438, 0x30, 8, 4))),
    "tiger-lake": Platform(
        "Skylake-Client,model=140",
        "uncore_cbox_1 uncore_arb uncore_clock uncore_imc_free_running_1",
        (Function(bdf(0x7f, 0), 0x9a02, MCHBAR_ENABLED),),
        {0x396: 2}),  # two C-boxes
    "alder-lake": Platform(
        "Skylake-Client,model=151", "uncore_cbox_1 uncore_arb_1 uncore_imc_1",
        (Function(bdf(0x7f, 0), 0x4660, MCHBAR_ENABLED),), {0x396: 2}),
}
