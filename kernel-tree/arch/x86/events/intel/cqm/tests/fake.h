/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A machine for the core to run on, which knows the truth. See fake.c.
 */
#ifndef _INTEL_CQM_FAKE_H
#define _INTEL_CQM_FAKE_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "../core/internal.h"

#define FAKE_LINE	((u64)SZ_16K)
#define FAKE_MIB	((u64)SZ_1M)
#define FAKE_MS		((u64)NSEC_PER_MSEC)
#define FAKE_S		((u64)NSEC_PER_SEC)

#define FAKE_POOLS	2
#define FAKE_DOMAINS	(FAKE_POOLS * 3)
#define FAKE_CPUS	2	/* in a pool */
#define FAKE_RMIDS	512
#define FAKE_HOT_LINES	1024

enum fake_op {
	FAKE_TOUCH,		/* read the start of the working set */
	FAKE_DIRTY,		/* write it */
	FAKE_STREAM,		/* read lines that are never used again */
	FAKE_WRITE_STREAM,
	FAKE_BYPASS,		/* non-temporal stores */
};

/* Fields that are left out get the default. */
struct fake_config {
	const char		*name;
	unsigned int		limit;
	unsigned int		rmids;		/* twice the limit, and at least 32 */
	unsigned int		pools;		/* 1 */
	unsigned int		nodes;		/* 1 */
	unsigned int		cache_mib;	/* 32 */
	unsigned int		counters;	/* one for each RMID */
	bool			unflagged;	/* a new counter does not say so */
	bool			random;		/* eviction, not LRU */
	bool			evictor_pays;	/* for a write-back */
	u64			seed;
};

/* A cgroup with one task. */
struct fake_cgroup {
	struct fake_cgroup	*parent;
	struct cqm_monr		*monr;
	struct list_head	entry;
	bool			watched;
	bool			pinned;
	bool			removed;
	bool			remote;		/* its memory is on another socket */
	u32			group;
	unsigned int		pool;

	/* What fake_play() has it do. */
	enum fake_op		op;
	u64			step;		/* bytes */
	unsigned int		every_ms;
	unsigned int		phase_ms;
	unsigned int		extra_ms;	/* for which it goes on, with a step every 10 */
	u64			hot;		/* bytes that it touches as well */

	u64			truth[FAKE_DOMAINS][CQM_NR_EVENTS];	/* of its subtree */
	u16			lines[FAKE_POOLS][FAKE_HOT_LINES];
};

struct fake_line {
	struct list_head	lru;
	struct fake_cgroup	*owner;
	u16			*home;		/* in &fake_cgroup.lines */
	u16			rmid;
	bool			dirty;
};

struct fake_domain {
	struct fake_line	*lines;
	struct list_head	lru;
	unsigned int		nr_free;
	u64			counts[FAKE_RMIDS][CQM_NR_EVENTS];
	u64			lent[FAKE_RMIDS][CQM_NR_COUNTERS];
};

struct fake_cpu {
	struct fake_cgroup	*task;
	struct cqm_claim	*claim;
	u32			rmid;
};

enum fake_rmid_state { FAKE_FREE, FAKE_LEASED, FAKE_GROUP, FAKE_LIMBO };

struct fake {
	struct cqm_core		core;
	struct kunit		*test;
	struct fake_config	config;
	struct rnd_state	rnd;
	u64			now;
	struct fake_cgroup	*root;
	struct list_head	cgroups;
	unsigned int		nr_lines;	/* in a domain */
	unsigned int		next_node;
	struct fake_domain	domains[FAKE_DOMAINS];
	struct fake_cpu		cpus[FAKE_POOLS][FAKE_CPUS];
	enum fake_rmid_state	states[FAKE_RMIDS];
	u64			counter_since[FAKE_POOLS][FAKE_RMIDS];	/* 0 with no counter */
	bool			restarted[FAKE_POOLS][FAKE_RMIDS][CQM_NR_COUNTERS];
	unsigned long		failing;	/* a bit for each event that reads as an error */
	int			allocs_left;	/* before one fails, or negative */
	unsigned int		nr_reads;
	unsigned int		nr_ticks;
	unsigned int		nr_stolen;	/* counters */
	unsigned int		nr_changes[CQM_RECYCLE + 1];
};

/* One event, as perf would read it. */
struct fake_reader {
	struct fake_cgroup	*cgroup;
	enum cqm_event_id	event;
	struct cqm_figure	figure;
	u64			time;
	u64			total;		/* the truth at @time */

	/* Since the read before. */
	struct cqm_interval	interval;
	u64			running;
	u64			scaled;
	u64			truth;
};

struct fake *fake_create(struct kunit *test, const struct fake_config *config);
u32 fake_random(struct fake *fake, u32 below);
struct fake_cgroup *fake_cgroup(struct fake *fake, struct fake_cgroup *parent);
struct fake_cgroup *fake_watched(struct fake *fake, struct fake_cgroup *parent);
int fake_watch(struct fake *fake, struct fake_cgroup *cgroup, bool pin);
void fake_unwatch(struct fake *fake, struct fake_cgroup *cgroup);
u32 fake_mkdir(struct fake *fake);
void fake_rmdir(struct fake *fake, u32 group);
void fake_set_online(struct fake *fake, unsigned int pool, bool online);

void fake_switch(struct fake *fake, unsigned int pool, unsigned int cpu, struct fake_cgroup *task);
void fake_work(struct fake *fake, unsigned int pool, unsigned int cpu, enum fake_op op, u64 bytes);
u32 fake_run(struct fake *fake, struct fake_cgroup *task, enum fake_op op, u64 bytes);
void fake_flush(struct fake *fake);
void fake_sleep(struct fake *fake, u64 ns);
void fake_pace(struct fake *fake, struct fake_cgroup *task, enum fake_op op, u64 rate,
	       unsigned int every_ms);
void fake_play(struct fake *fake, u64 ns);

u64 fake_truth(struct fake *fake, struct fake_cgroup *cgroup, enum cqm_event_id event);
struct cqm_figure fake_figure(struct fake *fake, struct fake_cgroup *cgroup,
			      enum cqm_event_id event);
struct fake_reader fake_open(struct fake *fake, struct fake_cgroup *cgroup,
			     enum cqm_event_id event);
void fake_read(struct fake *fake, struct fake_reader *reader);
bool fake_exact(struct fake *fake, struct fake_cgroup *cgroup, enum cqm_event_id event);
bool fake_counted(struct fake *fake, struct fake_cgroup *cgroup);
void fake_check(struct fake *fake);

static inline struct cqm_rmid *fake_held(struct fake_cgroup *cgroup)
{
	return cgroup->monr->slots[cgroup->pool].held;
}

#define FAKE(test, ...)	fake_create(test, &(struct fake_config) { __VA_ARGS__ })

static inline void fake_expect_within(struct kunit *test, u64 value, u64 truth,
				      unsigned int percent)
{
	KUNIT_EXPECT_LE_MSG(test, abs_diff(value, truth) * 100, truth * percent, "%llu for %llu",
			    value, truth);
}

#endif /* _INTEL_CQM_FAKE_H */
