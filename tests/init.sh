#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
#
# A guest's first process: mount what tests expect, then run what vm.py sends
# to the serial port that SHELL_PORT names.

export PATH=/bin
/bin/busybox --install -s /bin
mkdir -p /dev /etc /proc /run /sys /tmp /var/lock
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t debugfs debug /sys/kernel/debug
mount -t tracefs trace /sys/kernel/tracing

# Until a controller has moved once, new cgroups get no perf_event state and
# every cgroup event fails with ENOENT.
mount -t cgroup -o perf_event cgroup /sys/fs/cgroup && umount /sys/fs/cgroup
mount -t cgroup2 cgroup /sys/fs/cgroup

exec <"/dev/$SHELL_PORT" >"/dev/$SHELL_PORT"
stty raw -echo clocal
printf '\n@@status 0\n'
exec sh "/dev/$SHELL_PORT"
