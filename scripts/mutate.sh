#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: mutate.sh TREE [OPTION...]
#
# Run mutate.py, with those options, on the cqm core of TREE (as for build.sh).

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/series.sh
. "$SCRIPTS/series.sh"
# shellcheck source=scripts/configs.sh
. "$SCRIPTS/configs.sh"
# shellcheck source=scripts/core.sh
. "$SCRIPTS/core.sh"

(($#)) || die "usage: mutate.sh series|PATH [OPTION...]"
copy_core "$1"
build_core ''
python3 "$SCRIPTS/mutate.py" "${@:2}" "$SCRATCH/core" "${CORE[@]}"
