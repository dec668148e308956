/* SPDX-License-Identifier: GPL-2.0 */
/* What the guest's programs share: the marker, and short forms of system calls. */
#ifndef RDT_GUEST_H
#define RDT_GUEST_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/perf_event.h>

#include "../plugin/marker.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define STRING(...)		#__VA_ARGS__
#define EXPANDED_STRING(...)	STRING(__VA_ARGS__)

#define NS_PER_MS	1000000L
#define NS_PER_S	1000000000L
#define WITH_TIMES	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

static inline long model(enum marker_op op, long a, long b, long c, long d)
{
	long result = op;

	asm volatile(".byte " MARKER_BYTES(EXPANDED_STRING)
		     : "+a"(result) : "D"(a), "S"(b), "d"(c), "c"(d) : "memory");
	return result;
}

/* Everything here that can fail returns a negative errno. */
static inline long checked(long result)
{
	return result < 0 ? -errno : result;
}

static inline long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline struct timespec to_timespec(long ns)
{
	return (struct timespec){ ns / NS_PER_S, ns % NS_PER_S };
}

static inline void sleep_ms(long ms)
{
	struct timespec left = to_timespec(ms * NS_PER_MS);

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

static inline long pin(long cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (int i = 0; i < CPU_SETSIZE; i++) {
		if (cpu == ANY || cpu == i)
			CPU_SET(i, &set);
	}
	return checked(sched_setaffinity(0, sizeof(set), &set));
}

static inline long write_file(const char *path, const char *text)
{
	long fd = checked(open(path, O_WRONLY)), written;

	if (fd < 0)
		return fd;
	written = checked(write(fd, text, strlen(text)));
	close(fd);
	return written < 0 ? written : 0;
}

/* @target is a cgroup's folder, or a PID in decimal. */
static inline long open_event(struct perf_event_attr *attr, const char *target, int cpu, int group)
{
	long cgroup, fd;

	attr->size = sizeof(*attr);
	if (*target != '/')
		return checked(syscall(SYS_perf_event_open, attr, atoi(target), cpu, group,
				       PERF_FLAG_FD_CLOEXEC));

	cgroup = checked(open(target, O_RDONLY));
	if (cgroup < 0)
		return cgroup;
	fd = checked(syscall(SYS_perf_event_open, attr, cgroup, cpu, group,
			     PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP));
	close(cgroup);
	return fd;
}

#endif /* RDT_GUEST_H */
