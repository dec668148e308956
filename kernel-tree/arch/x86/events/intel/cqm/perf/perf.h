/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What makes perf events of the core's figures. Each file calls only those that
 * are listed above it, or in task.h. All need cqm_mutex, unless they say otherwise.
 */
#ifndef _INTEL_CQM_PERF_H
#define _INTEL_CQM_PERF_H

#include <linux/resctrl.h>

#include "../machine/machine.h"
#include "format.h"

struct cqm_share;

/**
 * struct cqm_target - what an event measures; one of the two is set
 * @monr:	a cgroup, or the system
 * @tasks:	a thread or a process, and what it creates
 */
struct cqm_target {
	struct cqm_monr		*monr;
	struct cqm_tasks	*tasks;
};

/**
 * struct cqm_member - an event's place in its crew
 * @share:	the part of the crew that it is in
 * @round:	of reads, in which it was last read
 * @key:	its task and CPU, which no other member has
 * @counting:	it is between cqm_member_start() and cqm_member_stop()
 * @count:	the traffic that it has reported
 * @enabled:	its time; while @counting, less that of its share
 * @running:	likewise
 */
struct cqm_member {
	struct cqm_share	*share;
	u64			round;
	unsigned long		key;
	bool			counting;
	u64			count;
	u64			enabled;
	u64			running;
};

struct cqm_values {
	u64			count;
	u64			enabled;
	u64			running;
};

static inline unsigned int cqm_nr_domains(void)
{
	return cqm_core.config.nr_pools * cqm_nr_nodes;
}

/* target.c */
int cqm_target_get(struct cqm_target *target, struct perf_event *event, bool pin);
void cqm_target_put(struct cqm_target target, bool pin);
bool cqm_target_lost(struct cqm_target target);
bool cqm_target_ended(struct cqm_target target);
u64 cqm_target_time(struct cqm_target target);
void cqm_target_figure(struct cqm_target target, unsigned int domain, enum cqm_event_id event,
		       struct cqm_figure *sum);

/* crew.c */
struct cqm_target cqm_crew_target(struct perf_event *event);
int cqm_member_join(struct cqm_member *member, struct perf_event *event, struct cqm_target target);
void cqm_member_leave(struct cqm_member *member);
void cqm_member_start(struct cqm_member *member);
void cqm_member_stop(struct cqm_member *member);
void cqm_member_reset(struct cqm_member *member);
struct cqm_values cqm_member_read(struct cqm_member *member);

/* event.c; these take cqm_mutex themselves */
int cqm_event_open(struct perf_event *event);
void cqm_event_close(struct perf_event *event);
void cqm_event_enable(struct perf_event *event);
void cqm_event_disable(struct perf_event *event);
void cqm_event_reset(struct perf_event *event);
int cqm_event_read(struct perf_event *event);
void cqm_events_exec(void);

/* sysfs.c */
extern const struct attribute_group *cqm_attr_groups[];

#endif /* _INTEL_CQM_PERF_H */
