#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Usage: coverage.sh TREE [core | x86 | powerpc]...
#
# "core" is gcov's line coverage of the monr tree and rotation under KUnit, and has a
# threshold. The others report on every line that the series adds to a C file of that
# kernel, under KUnit and the quick model tests: see lines.py.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/series.sh
. "$SCRIPTS/series.sh"
# shellcheck source=scripts/configs.sh
. "$SCRIPTS/configs.sh"
# shellcheck source=scripts/core.sh
. "$SCRIPTS/core.sh"

REQUIRED_PERCENT=95
declare -A MODEL_TESTS=([x86]="tests/rdt tests/uncore" [powerpc]="tests/gpci")

cover_core()
(
	copy_core "$TREE"
	say "Running the core's suites under gcov"
	# UML's linker script leaves out the destructors that would write the counts.
	build_core '--coverage -Wl,-fini=__gcov_exit'
	tools/testing/kunit/kunit.py exec --summary --build_dir="$SCRATCH/core" \
		--kernel_args="uml_dir=$SCRATCH"
	cd "$SCRATCH/core" || exit
	gcovr --exclude=tests/ --fail-under-line=$REQUIRED_PERCENT ||
		die "the suites run less than $REQUIRED_PERCENT% of the core's lines"
)

cover_kernel()
(
	local image objects object tests options

	plain_git -C "$(tree_path "$TREE")" rev-parse --quiet --verify base >/dev/null ||
		die "$TREE needs a tag 'base' to tell new lines from old; ARGS=core does not"
	image=$("$SCRIPTS/build.sh" "$TREE" "$1")
	cd "$(tree_path "$TREE")" || exit
	use_config "$1"
	make_scratch
	objects=()
	for object in $(plain_git diff --name-only base -- '*.c' ':^*/tests/*' | sed 's/c$/o/'); do
		[[ ! -f $BUILD/$object ]] || objects+=("$object")
	done

	say "$1: compiling ${#objects[@]} files again, with line tables"
	mkdir -p "$BUILD-lines"
	cp "$BUILD/.config" "$BUILD-lines/"
	BUILD=$BUILD-lines kmake KCFLAGS=-g1 "${objects[@]}"
	lines() { python3 "$SCRIPTS/lines.py" "$1" "$BUILD" "$SCRATCH" "${objects[@]}"; }
	options=$(lines options)

	say "$1: tracing KUnit and the model tests"
	kunit exec --summary --timeout=1800 --kernel_args=nokaslr --qemu_args="$options"
	read -ra tests <<<"${MODEL_TESTS[$1]}"
	[[ $TREE == series ]] || export SERIES_TREE=$PWD
	RDT_CONFIG=x86 TRACED_IMAGE=$image TRACE_OPTIONS=$options PYTHONPATH=$SCRIPTS:$TOP/tests \
		python3 -m pytest -q -p trace_guests -m 'not slow' "${tests[@]/#/$TOP/}"
	lines report
)

(($#)) || die "usage: coverage.sh series|PATH [core|x86|powerpc]..."
TREE=$1
shift
(($#)) || set -- core x86 powerpc
for what; do
	case $what in
	core) cover_core ;;
	x86 | powerpc) cover_kernel "$what" ;;
	*) die "cannot cover '$what': choose core, x86 or powerpc" ;;
	esac
done
