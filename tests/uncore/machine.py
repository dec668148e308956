# SPDX-License-Identifier: GPL-2.0
"""A guest with the uncore model, and the means to open events and watch registers."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import vm

from .platforms import MCHBAR, MCHBAR_SIZE, PLATFORMS, Function, Platform

HERE = Path(__file__).resolve().parent
PMUS = "/sys/bus/event_source/devices"
DEBUGFS = "/sys/kernel/debug/intel_uncore"
RAW_PCI_ACCESSORS = ("pci_conf1", "pci_mmcfg")

# Poisoning makes a use after free, or a double free, fail at once without KASAN.
KERNEL_OPTIONS = (f"nokaslr oops=panic slub_debug=FZP,kmalloc-* msr.allow_writes=on "
                  f"memmap={MCHBAR_SIZE:#x}${MCHBAR:#x}")


class Write(NamedTuple):
    """`unit` is the socket of an MSR, or a PCI function. A traced call has its caller as value."""

    space: str
    unit: int
    register: int
    value: int


def symbols(image: Path) -> dict[str, range]:
    """The addresses that each symbol of a kernel covers."""
    rows = [line.split() for line in (image.parents[3] / "System.map").read_text().splitlines()]
    return {row[2]: range(int(row[0], 16), int(following[0], 16))
            for row, following in zip(rows, rows[1:])}


def option(name: str, *numbers: int) -> str:
    """An option of the plugin."""
    return f"{name}=" + ":".join(f"{number:x}" for number in numbers)


def _hardware(platform: Platform, image: Path) -> Iterator[str]:
    addresses = symbols(image)
    for accessor in RAW_PCI_ACCESSORS:
        for access in "read", "write":
            yield option(f"pci_{access}", addresses[f"{accessor}_{access}"].start)
    for msr, value in platform.msrs.items():
        yield option("msr", msr, value)
    for function in platform.functions:
        yield from _function(function)


def _function(function: Function) -> Iterator[str]:
    yield option("function", function.bdf, function.device)
    for offset, value in function.config.items():
        yield option("config", function.bdf, offset, value)


def pci_name(bdf: int) -> str:
    return f"0000:{bdf >> 8:02x}:{bdf >> 3 & 0x1f:02x}.{bdf & 7}"


def bind_command(bdf: int, bound: bool) -> str:
    """Binds or unbinds a function of a Haswell-EP."""
    action = "bind" if bound else "unbind"
    return f"echo {pci_name(bdf)} >/sys/bus/pci/drivers/hswep_uncore/{action}"


@dataclass(frozen=True)
class Event:
    machine: Machine
    fd: int

    def count(self) -> int:
        return self.machine.request("read", self.fd)[0]

    def time_running(self) -> int:
        return self.machine.request("read", self.fd)[1]

    def close(self) -> None:
        self.machine.request("close", self.fd)


class Machine:
    """Use boot(). With one CPU in each socket, CPU N is socket N."""

    def __init__(self, guest: vm.Guest, log: Path) -> None:
        self.guest = guest
        self.run = guest.run
        self._log = log
        self._seen = 0
        self.run("mkfifo /run/requests /run/answers")
        # On CPU 0, where most events are: an IPI for each call is slow under emulation.
        self.run("taskset 1 events </run/requests >/run/answers &")
        self.run("exec 3>/run/requests 4</run/answers")

    def request(self, verb: str, *numbers: int) -> list[int]:
        """Ask the guest program, and raise its failure as OSError."""
        line = " ".join([verb, *(f"{number:x}" for number in numbers)])
        answer = self.run(f"echo {line} >&3 && read -r answer <&4 && echo $answer")
        values = [int(word, 16) for word in answer.split()]
        if values[0] < 0:
            raise OSError(-values[0], os.strerror(-values[0]), line)
        return values

    def pmus(self) -> list[str]:
        return [name for name in self.run(f"ls -1 {PMUS}").split() if name.startswith("uncore")]

    def pmu_type(self, pmu: str) -> int:
        return int(self.run(f"read -r type <{PMUS}/{pmu}/type && echo $type"))

    def open(self, pmu: str, config: int, config1: int = 0, config2: int = 0, *, cpu: int = 0,
             leader: Event | None = None) -> Event:
        fd, = self.request("open", self.pmu_type(pmu), cpu, config, config1, config2,
                           leader.fd if leader else 0)
        return Event(self, fd)

    def writes(self) -> list[Write]:
        """The register writes since the last call."""
        with self._log.open() as log:
            log.seek(self._seen)
            rows = [line.split() for line in log.readlines()]
            self._seen = log.tell()
        return [Write(space, int(unit, 16), int(register, 16), int(value, 16))
                for space, unit, register, value in rows]

    def written(self, register: int) -> list[int]:
        """The values that an MSR got since the last call of this or writes()."""
        return [write.value for write in self.writes()
                if write.space == "msr" and write.register == register]

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Wait for the access that the plugin's option "hold" names, and let it go at the end."""
        held = self._log.with_suffix(".held")
        deadline = time.monotonic() + vm.COMMAND_TIMEOUT
        while not held.exists():
            if time.monotonic() > deadline:
                raise vm.GuestError("the access never came")
            time.sleep(0.01)
        try:
            yield
        finally:
            held.unlink()

    def rows(self, name: str) -> list[str]:
        """A file of the debugfs view, without its heading."""
        return self.run(f"cat {DEBUGFS}/{name}").splitlines()[1:]

    def set_msr(self, msr: int, value: int, *, cpu: int = 0) -> None:
        self.request("wrmsr", cpu, msr, value)

    def set_mmio(self, offset: int, value: int) -> None:
        self.run(f"devmem {MCHBAR + offset:#x} 64 {value:#x}")

    def set_config(self, bdf: int, offset: int, value: int, size: int = 8) -> None:
        data = "".join(f"\\x{byte:02x}" for byte in value.to_bytes(size, "little"))
        self.run(f"printf '{data}' | dd of=/sys/bus/pci/devices/{pci_name(bdf)}/config "
                 f"bs={size} seek={offset // size} conv=notrunc")

    def set_online(self, cpu: int, online: bool) -> None:
        self.run(f"echo {online:d} >/sys/devices/system/cpu/cpu{cpu}/online")

    def set_bound(self, bdf: int, bound: bool) -> None:
        self.run(bind_command(bdf, bound))


@contextmanager
def boot(tree: str, platform: str, *, config: str = "x86", sockets: int = 2, cores: int = 1,
         append: str = "", model: Sequence[str] = (),
         tools: Sequence[str] = ()) -> Iterator[Machine]:
    """Boot "stock" or "series", and check the kernel's log at the end.

    `model` holds further options of the plugin.
    """
    image = vm.kernel(tree, config)
    hardware = PLATFORMS[platform]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "writes")
        plugin = [str(vm.plugin(HERE / "registers.c")), f"log={log}", option("socket_cpus", cores),
                  *_hardware(hardware, image), *model]
        # The driver does not load under a hypervisor that it can see.
        options = ["-cpu", f"{hardware.cpu},-hypervisor,check=off",
                   "-smp", f"sockets={sockets},cores={cores}", "-plugin", ",".join(plugin)]
        for address, value in hardware.memory.items():
            options += ["-device", f"loader,addr={address:#x},data={value:#x},data-len=8"]
        with vm.Guest(image, options, append=f"{KERNEL_OPTIONS} {append}", tools=tools,
                      programs=[vm.program(HERE / "events.c")], memory="512M") as guest:
            yield Machine(guest, log)
            if guest.alive:
                guest.check_log()
