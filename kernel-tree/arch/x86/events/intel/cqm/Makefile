# SPDX-License-Identifier: GPL-2.0

# The driver.
obj-y	+= cpu.o debug.o driver.o
obj-y	+= event.o pmu.o sysfs.o
obj-y	+= task.o
obj-$(CONFIG_CGROUP_PERF) += cgroup.o

# For define_trace.h
CFLAGS_debug.o = -I$(src)

# The core.
obj-y	+= monr.o tally.o
obj-y	+= counter.o read.o rmid.o
obj-y	+= rotation.o trim.o watch.o
obj-y	+= tests/
