# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The cqm core (the monr tree and rotation) and its suites, under User-Mode Linux. The
# core uses no hardware, so the real KUnit can run it there at the host's own speed. It
# needs nothing of the series but a new header, so one UML of the base serves for ever.

CQM=arch/x86/events/intel/cqm

# copy_core TREE: copy its core to $SCRATCH/core, as a folder for kbuild's M=. Set CORE to
# its sources. Then go to the base's tree, with UML built in $BUILD.
copy_core()
{
	local tree

	tree=$(tree_path "$1")
	[[ -d $tree/$CQM/tests ]] || die "$tree has no $CQM/tests"
	"$SCRIPTS/build.sh" stock uml >/dev/null
	make_scratch
	cp -r "$tree/$CQM" "$SCRATCH/core"
	mapfile -t CORE < <(cd "$SCRATCH/core" && printf '%s\n' core/*.c)
	mkdir -p "$SCRATCH/include/linux/perf"
	cp "$tree/include/linux/perf/counter.h" "$SCRATCH/include/linux/perf/"

	cat - "$SCRIPTS/core.Kbuild" >"$SCRATCH/core/Kbuild" <<-END
		obj-y := ${CORE[*]/%.c/.o}
		ccflags-y := -I$SCRATCH/include
	END

	cd "$CACHE/trees/stock" || exit
	use_config uml
}

# build_core FLAGS: make $SCRATCH/core/linux, with those flags for the core and the link.
build_core()
{
	make -sC "$BUILD" -j"$(nproc)" ARCH=um M="$SCRATCH/core" CORE_FLAGS="$1" ./
}
