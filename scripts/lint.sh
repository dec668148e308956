#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Lint this repository's own code. tests/series/ checks the patches.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

cd "$TOP" || exit
mapfile -t shell < <(find .ci scripts tests -type f \( -name '*.sh' -o -name run -o -name 'qemu-*' \))
mapfile -t typed < <(find scripts tests -name '*.py' ! -name 'test_*' ! -name conftest.py)

say "shellcheck, flake8, mypy"
shellcheck --external-sources "${shell[@]}"
flake8 scripts tests
mypy --cache-dir="$CACHE/mypy" "${typed[@]}"
