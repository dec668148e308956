/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A machine for the core to run on. See fake.c.
 */
#ifndef _INTEL_CQM_TESTS_FAKE_H
#define _INTEL_CQM_TESTS_FAKE_H

#include <kunit/test.h>
#include <linux/bits.h>
#include <linux/sizes.h>

#include "../watch.h"

#define FAKE_MAX_DOMAINS	4
#define FAKE_CPUS_PER_DOMAIN	2

#define FAKE_NOT_COUNTED	U64_MAX

/* Flags for opening an event. */
#define FAKE_OCCUPANCY		BIT(0)
#define FAKE_PINNED		BIT(1)

/**
 * struct fake_config - what to build; a zero stands for the default
 * @nr_domains:	L3 domains; one
 * @limit:	RMIDs that the core may lease; eight
 * @nr_rmids:	RMIDs in all; twice @limit, and the root's
 * @width:	of the bandwidth counters; 24 bits
 * @unit:	bytes in a cache line, and in one count; 64 KiB
 * @nr_lines:	in each cache; 512
 * @threshold:	for recycling, in bytes; only an empty RMID is clean
 * @events:	those that can be read; all
 */
struct fake_config {
	unsigned int	nr_domains;
	unsigned int	limit;
	unsigned int	nr_rmids;
	unsigned int	width;
	unsigned int	unit;
	unsigned int	nr_lines;
	u64		threshold;
	unsigned long	events;
};

/**
 * struct fake_task - a thread
 * @group:	its cgroup
 * @member:	its place in the task targets
 * @followed:	entry in &fake_machine.followed while it is in any
 * @cpu:	where it runs, or NULL
 * @label:	the test's name for it, which the lines that it fills record
 * @own_rmid:	its resctrl group's RMID, or CQM_ROOT_RMID
 */
struct fake_task {
	struct fake_group	*group;
	struct cqm_member	member;
	struct list_head	followed;
	struct fake_cpu		*cpu;
	u32			label;
	u16			own_rmid;
};

/**
 * struct fake_group - a cgroup
 * @parent:	NULL for the root
 * @monr:	its monr, if it has one
 * @event:	the last that was opened on it
 * @task:	a task that starts out in it
 */
struct fake_group {
	struct fake_group	*parent;
	struct cqm_monr		*monr;
	struct fake_event	*event;
	struct fake_task	task;
};

/**
 * struct fake_event - an open event
 * @node:	entry in &fake_machine.events
 * @tree:	where it is open
 * @target:	what it measures
 * @opened_ns:	the target's clock when it was opened
 * @flags:	how it was opened
 */
struct fake_event {
	struct list_head	node;
	struct cqm_tree		*tree;
	struct cqm_target	*target;
	u64			opened_ns;
	unsigned int		flags;
};

/**
 * struct fake_cpu - a CPU
 * @task:	what it runs, or NULL
 * @domain:	whose cache it fills
 * @rmid:	what it carries
 */
struct fake_cpu {
	struct fake_task	*task;
	u16			domain;
	u16			rmid;
};

/**
 * struct fake_line - a cache line
 * @serial:	&fake_machine.serial of the fill, or zero if the line is empty
 * @label:	of the task that filled it
 * @rmid:	that its CPU carried
 */
struct fake_line {
	u32	serial;
	u32	label;
	u16	rmid;
};

/**
 * struct fake_counts - the hardware's state for one RMID in one domain
 * @units:	by event; bandwidth is cut to the counters' width only when read
 * @fault:	by event, the &enum cqm_status of the next reading
 */
struct fake_counts {
	u64	units[CQM_NR_EVENTS];
	u8	fault[CQM_NR_EVENTS];
};

/**
 * struct fake_domain - an L3 cache, which replaces its oldest line first
 * @cpus:	that share it
 * @lines:	its contents
 * @counts:	by RMID
 * @oldest:	index into @lines
 * @online:	it can be read
 */
struct fake_domain {
	struct fake_cpu		cpus[FAKE_CPUS_PER_DOMAIN];
	struct fake_line	*lines;
	struct fake_counts	*counts;
	unsigned int		oldest;
	bool			online;
};

/**
 * struct fake_work - what the core has asked for
 * @allocs:	allocations
 * @syncs:	times that all CPUs had to choose again
 * @readings:	RMIDs read
 * @leases:	requests for one
 * @changes:	by &enum cqm_change, the notifications
 */
struct fake_work {
	unsigned int	allocs;
	unsigned int	syncs;
	unsigned int	readings;
	unsigned int	leases;
	unsigned int	changes[CQM_RECYCLE + 1];
};

enum fake_user {
	FAKE_NOBODY,
	FAKE_RESCTRL,
	FAKE_PERF,
};

/**
 * struct fake_machine - the hardware, resctrl and the perf driver in one
 * @core:	what is under test
 * @test:	by whom
 * @config:	with the defaults filled in
 * @domains:	the hardware
 * @users:	by RMID, an &enum fake_user
 * @root:	the root cgroup
 * @events:	that are open
 * @followed:	tasks that are in some task target
 * @work:	so far
 * @now:	the clock
 * @serial:	fills so far
 * @nr_monrs:	monrs of cgroups, apart from the root's
 * @fail_alloc:	the allocation that takes &fake_work.allocs to this number fails
 * @dry:	resctrl refuses leases
 * @in_sync:	called within a sync, both before and after the CPUs choose
 * @in_read:	called when a batch of readings has just been taken
 * @in_notify:	called for each notification
 * @data:	for those three
 */
struct fake_machine {
	struct cqm_core		core;
	struct kunit		*test;
	struct fake_config	config;
	struct fake_domain	domains[FAKE_MAX_DOMAINS];
	u8			*users;
	struct fake_group	root;
	struct list_head	events;
	struct list_head	followed;
	struct fake_work	work;
	u64			now;
	u32			serial;
	unsigned int		nr_monrs;
	unsigned int		fail_alloc;
	bool			dry;
	void (*in_sync)(struct fake_machine *m);
	void (*in_read)(struct fake_machine *m);
	void (*in_notify)(struct fake_machine *m, enum cqm_change change,
			  const struct cqm_rmid *rmid);
	void			*data;
};

/* The machine */
struct fake_machine *fake_build(struct kunit *test, const struct fake_config *config);
int fake_start(struct fake_machine *m);
struct fake_machine *fake_boot_config(struct kunit *test, const struct fake_config *config);
#define fake_boot(test, ...) fake_boot_config(test, &(struct fake_config) { __VA_ARGS__ })
void fake_shutdown(struct kunit *test);
void fake_audit(struct fake_machine *m);
void fake_period(struct fake_machine *m);
void fake_round(struct fake_machine *m);
void fake_online(struct fake_machine *m, unsigned int domain);
void fake_offline(struct fake_machine *m, unsigned int domain);
int fake_take_rmid(struct fake_machine *m, enum fake_user user);
unsigned int fake_nr_lent(const struct fake_machine *m);

/* Cgroups and tasks */
struct fake_group *fake_mkdirs(struct fake_machine *m, struct fake_group *parent, unsigned int nr);
struct fake_task *fake_fork(struct fake_machine *m, struct fake_task *parent);
int fake_join(struct fake_machine *m, struct fake_task *task, struct fake_task *parent);
void fake_move(struct fake_machine *m, struct fake_task *task, struct fake_group *group);
void fake_exit(struct fake_machine *m, struct fake_task *task);
void fake_switch(struct fake_machine *m, struct fake_cpu *cpu, struct fake_task *task);
void fake_fill(struct fake_machine *m, struct fake_cpu *cpu, u64 lines, u64 local_lines);
void fake_run(struct fake_machine *m, struct fake_task *task, unsigned int domain, u64 bytes);
void fake_run_all(struct fake_machine *m, struct fake_group *groups, unsigned int nr, u64 bytes);
void fake_evict(struct fake_machine *m, unsigned int domain);

/* Events */
struct fake_event *fake_try_watch(struct fake_machine *m, struct fake_group *group,
				  unsigned int flags);
struct fake_event *fake_try_follow(struct fake_machine *m, struct fake_task *task,
				   unsigned int flags);
struct fake_event *fake_watch(struct fake_machine *m, struct fake_group *group);
struct fake_event *fake_follow(struct fake_machine *m, struct fake_task *task);
struct fake_group *fake_watch_new(struct fake_machine *m, struct fake_group *parent,
				  unsigned int nr);
void fake_close(struct fake_machine *m, struct fake_event *event);
u64 fake_sum(const struct fake_event *event, enum cqm_event_id id);
u64 fake_occupancy(const struct fake_event *event);
u64 fake_running_ns(const struct fake_event *event);

static inline struct fake_group *fake_mkdir(struct fake_machine *m, struct fake_group *parent)
{
	return fake_mkdirs(m, parent, 1);
}

/* The hardware's state for the RMID that @group holds. */
static inline struct fake_counts *fake_counts(struct fake_machine *m, struct fake_group *group,
					      unsigned int domain)
{
	KUNIT_ASSERT_TRUE(m->test, cqm_monr_holds(group->monr, domain));
	return &m->domains[domain].counts[group->monr->slots[domain].rmid];
}

#define FAKE_EXPECT_OCCUPANCY(test, event, bytes) \
	KUNIT_EXPECT_EQ(test, fake_occupancy(event), bytes)
#define FAKE_EXPECT_TOTAL(test, event, bytes) \
	KUNIT_EXPECT_EQ(test, fake_sum(event, CQM_TOTAL), bytes)
#define FAKE_EXPECT_SECONDS(test, event, seconds) \
	KUNIT_EXPECT_EQ(test, fake_running_ns(event), (u64)(seconds) * NSEC_PER_SEC)

#endif /* _INTEL_CQM_TESTS_FAKE_H */
