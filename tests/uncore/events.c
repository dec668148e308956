// SPDX-License-Identifier: GPL-2.0
/*
 * Holds perf events open for a test. Each line of input gets one line of output. All numbers
 * are hexadecimal, and a failure is answered with "-ERRNO".
 *
 *   open TYPE CPU CONFIG CONFIG1 CONFIG2 LEADER   the descriptor; LEADER is one, or 0 for none
 *   sweep TYPE CPU CONFIG CONFIG1 CONFIG2         open and close CONFIG + 0 to 255; how many opened
 *   read FD                                       the count, and the time that it has run
 *   close FD                                      0
 *   wrmsr CPU MSR VALUE                           0
 */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/perf_event.h>

#define EVENT_CODES	256

enum { TYPE, CPU, CONFIG, CONFIG1, CONFIG2, LEADER, MAX_ARGS };

static long open_event(const __u64 *args, unsigned int code)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = args[TYPE],
		.config = args[CONFIG] + code,
		.config1 = args[CONFIG1],
		.config2 = args[CONFIG2],
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
	};

	return syscall(SYS_perf_event_open, &attr, -1, (int)args[CPU], (int)args[LEADER] ?: -1, 0);
}

static long sweep(const __u64 *args)
{
	long opened = 0;

	for (unsigned int code = 0; code < EVENT_CODES; code++) {
		long fd = open_event(args, code);

		if (fd < 0 && errno != EINVAL)
			return -1;
		if (fd >= 0) {
			close(fd);
			opened++;
		}
	}
	return opened;
}

static long write_msr(unsigned int cpu, off_t msr, __u64 value)
{
	char path[32];
	ssize_t written;
	int fd;

	snprintf(path, sizeof(path), "/dev/cpu/%u/msr", cpu);
	fd = open(path, O_WRONLY);
	if (fd < 0)
		return -1;
	written = pwrite(fd, &value, sizeof(value), msr);
	close(fd);
	return written < 0 ? -1 : 0;
}

static void answer(long result)
{
	if (result < 0)
		printf("-%x\n", errno);
	else
		printf("%lx\n", result);
}

static void read_event(int fd)
{
	__u64 values[2];

	if (read(fd, values, sizeof(values)) == sizeof(values))
		printf("%llx %llx\n", values[0], values[1]);
	else
		answer(-1);
}

int main(void)
{
	char line[256], verb[8];

	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		__u64 args[MAX_ARGS] = { 0 };

		if (sscanf(line, "%7s %llx %llx %llx %llx %llx %llx", verb,
			   &args[0], &args[1], &args[2], &args[3], &args[4], &args[5]) < 2)
			errx(1, "bad request: %s", line);

		if (!strcmp(verb, "open"))
			answer(open_event(args, 0));
		else if (!strcmp(verb, "sweep"))
			answer(sweep(args));
		else if (!strcmp(verb, "read"))
			read_event(args[0]);
		else if (!strcmp(verb, "close"))
			answer(close(args[0]));
		else if (!strcmp(verb, "wrmsr"))
			answer(write_msr(args[0], args[1], args[2]));
		else
			errx(1, "bad request: %s", line);
	}
	return 0;
}
