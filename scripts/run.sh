#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: run.sh COMMAND...
#
# Run a command with the project's tools, cache and test modules at hand.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

export PYTHONPATH=$TOP/tests
exec "$@"
