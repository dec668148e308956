# SPDX-License-Identifier: GPL-2.0
"""The records of the system information requests, as of version 1.07 of the interface."""

import random
import struct
import zlib
from dataclasses import dataclass

DOMAIN_SIZE = 28
VCPUS_PER_PARTITION = 24


@dataclass(frozen=True)
class Record:
    """`key` is the starting and secondary index that select it. Only 0xB1 has domains."""

    key: tuple[int, int]
    fixed: bytes
    domains: tuple[bytes, ...] | None = None

    @property
    def data(self) -> bytes:
        return self.fixed + b"".join(self.domains or ())

    @property
    def text(self) -> str:
        """What the sysfs file should show for it."""
        lines = [self.fixed] if self.domains is None else [self.fixed, *self.domains, b""]
        return "".join(f"{line.hex()}\n" for line in lines)


@dataclass(frozen=True)
class Table:
    """A sysfs file, its request, and the struct format of the indices that start a record."""

    name: str
    request: int
    size: int
    key_format: str

    def record(self, number: int) -> Record:
        """Indices have gaps, so that counting records is no way to find the next one."""
        if self is PARTITIONS:
            return partition(2 * number + 1, [number % 256])
        key = divmod(number, VCPUS_PER_PARTITION) if self is VCPUS else (3 * number, 0)
        head = struct.pack(f">{self.key_format}", *key[:len(self.key_format)])
        return Record(key, head + random.Random(number).randbytes(self.size - len(head)))

    def records(self, count: int) -> list[Record]:
        return [self.record(number) for number in range(count)]

    def capacity(self, page_size: int) -> int:
        """The most records that sysfs can show."""
        return (page_size - 1) // len(self.record(0).text)


def partition(partition_id: int, domains: list[int], score: int = 90) -> Record:
    """A partition that has resources in the given primary domains."""
    fixed = struct.pack(">H6xHBBHH", partition_id, partition_id, 1, score,
                        len(domains), DOMAIN_SIZE)
    filler = random.Random(partition_id).randbytes(DOMAIN_SIZE - 2)
    return Record((partition_id, 0), fixed,
                  tuple(struct.pack(">H", domain) + filler for domain in domains))


def text(records: list[Record]) -> str:
    return "".join(record.text for record in records)


def digest(records: list[Record]) -> str:
    """The length and CRC-32 of their text, as the guest's "digest" command prints them."""
    return f"{len(text(records))} {zlib.crc32(text(records).encode())}"


CHIPS = Table("processor_bus_topology", 0xD0, 32, "I")
PROCESSORS = Table("processor_config", 0x90, 40, "I")
VCPUS = Table("affinity_domain_via_virtual_processor", 0xA0, 32, "HH")
DOMAINS = Table("affinity_domain_via_domain", 0xB0, 48, "H")
PARTITIONS = Table("affinity_domain_via_partition", 0xB1, 16, "H")
TABLES = (CHIPS, PROCESSORS, VCPUS, DOMAINS, PARTITIONS)

# The follow-up series adds these.
FREQUENCY = Table("processor_frequency", 0x91, 32, "I")
POWER_MODE = Table("processor_power_mode", 0x95, 16, "H")
MEMORY = Table("physical_memory_info", 0xC0, 32, "")
EXTRA_TABLES = (FREQUENCY, POWER_MODE, MEMORY)
