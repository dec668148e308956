// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: sibling PMU_TYPE
 *
 * Open a sibling while a real-time task on the same CPU enables its leader, a little later each
 * time. Print how many siblings there were that did not start with their leader, and of how many.
 */

#include <sys/ioctl.h>

#include "guest.h"

#define NR_TRIALS	400
#define STEP_NS		1000
#define LEAD_NS		(2 * NS_PER_MS)
#define RUN_MS		20

static void enable_at(int leader, long ns)
{
	struct timespec when = { ns / (1000 * NS_PER_MS), ns % (1000 * NS_PER_MS) };

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { 1 }))
		err(1, "sched_setscheduler");
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL);
	_exit(!!ioctl(leader, PERF_EVENT_IOC_ENABLE, 0));
}

static int started_late(int type, long delay_ns)
{
	struct perf_event_attr attr = {
		.type = type, .config = QM_TOTAL, .read_format = WITH_TIMES, .disabled = 1,
	};
	int leader = open_event(&attr, "-1", 0, -1), sibling, status;
	long start_ns = now_ns() + LEAD_NS;
	uint64_t words[3];

	if (!fork())
		enable_at(leader, start_ns + delay_ns);
	sleep_ms(1);
	while (now_ns() < start_ns)
		;

	attr.disabled = 0;
	sibling = open_event(&attr, "-1", 0, leader);
	if (leader < 0 || sibling < 0 || wait(&status) < 0 || status)
		errx(1, "cannot open and enable a group");

	sleep_ms(RUN_MS);
	if (read(sibling, words, sizeof(words)) != sizeof(words))
		err(1, "read");
	close(sibling);
	close(leader);
	return words[1] < RUN_MS * NS_PER_MS / 2;
}

int main(int argc, char **argv)
{
	int late = 0;

	if (argc != 2)
		errx(2, "usage: sibling PMU_TYPE");

	pin(0);
	for (int i = 0; i < NR_TRIALS; i++)
		late += started_late(atoi(argv[1]), i * STEP_NS);
	printf("%d %d\n", late, NR_TRIALS);
	return 0;
}
