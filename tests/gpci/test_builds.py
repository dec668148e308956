# SPDX-License-Identifier: GPL-2.0
"""The code compiles cleanly in both byte orders, and lparcfg does without the perf drivers."""

import os
import re
import subprocess

import pytest
import vm

PSERIES = "arch/powerpc/platforms/pseries"
PERF = "arch/powerpc/perf"
PLATFORM_OBJECTS = [f"{PSERIES}/gpci.o", f"{PSERIES}/lparcfg.o"]
DRIVER_OBJECTS = [f"{PERF}/hv-{name}.o" for name in ("common", "gpci", "gpci-tables")]
TEST_OBJECTS = [f"{PERF}/tests/hv_gpci_{name}.o" for name in ("mock", "kunit", "tables_kunit")]

# The warnings that lparcfg.c has without the series
IN_THE_BASE = re.compile(r"lparcfg\.c.*'(parse_mpp(_x)?_data|update_mpp|boot_pool_idle_time)'")


def run(*command):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("settings, objects", [
    pytest.param({"CPU_LITTLE_ENDIAN": "y", "PPC_64K_PAGES": "y"},
                 PLATFORM_OBJECTS + DRIVER_OBJECTS + TEST_OBJECTS, id="little-endian"),
    pytest.param({"CPU_BIG_ENDIAN": "y", "PPC_4K_PAGES": "y"},
                 PLATFORM_OBJECTS + DRIVER_OBJECTS + TEST_OBJECTS, id="big-endian"),
    pytest.param({"CPU_LITTLE_ENDIAN": "y", "KUNIT": "n"},
                 PLATFORM_OBJECTS + DRIVER_OBJECTS, id="no-kunit"),
    pytest.param({"HV_PERF_CTRS": "n", "KUNIT": "n"}, PLATFORM_OBJECTS, id="no-hv-perf-ctrs"),
])
def test_clean_under_w1_and_sparse(request, settings, objects):
    tree = vm.kernel("series", "powerpc").parents[1]
    build = tree / f".build-gpci-{request.node.callspec.id}"
    make = ["make", "--no-print-directory", "--silent", "-C", tree, f"-j{os.cpu_count()}",
            "ARCH=powerpc", "CROSS_COMPILE=powerpc64le-linux-gnu-", f"O={build}"]

    # Kconfig takes the last value of an option.
    build.mkdir(exist_ok=True)
    (build / ".config").write_text(
        (vm.PROJECT / "kunit/powerpc.config").read_text() + "CONFIG_HV_GPCI_KUNIT_TEST=y\n"
        + "".join(f"CONFIG_{name}={value}\n" for name, value in settings.items()))
    run(*make, "olddefconfig", "prepare")
    for name, value in settings.items():
        assert run(tree / "scripts/config", "--file", build / ".config", "-s", name) == f"{value}\n"

    # Any output is a finding, and so is kbuild's notice that sparse is too old to be run.
    for name in objects:
        (build / name).unlink(missing_ok=True)
    output = run(*make, "W=1", "C=1", "CF=-D__CHECK_ENDIAN__", *objects)
    assert [line for line in output.splitlines() if not IN_THE_BASE.search(line)] == []

    nm = ["powerpc64le-linux-gnu-nm", "--just-symbols", *(build / name for name in objects)]
    needed = {name for name in run(*nm, "--undefined-only").split() if "gpci" in name}
    assert "hv_gpci_call" in needed
    assert needed <= set(run(*nm, "--defined-only").split())
