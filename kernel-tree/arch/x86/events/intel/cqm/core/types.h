/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The core's structures. core.h defines the terms. Sizes are in bytes, times in
 * nanoseconds, and rates in bytes a second.
 */
#ifndef _INTEL_CQM_TYPES_H
#define _INTEL_CQM_TYPES_H

#include <linux/limits.h>
#include <linux/list.h>
#include <linux/types.h>

/* The most domains in a pool, as resctrl allows for Sub-NUMA Clustering. */
#define CQM_MAX_NODES	6

/* Readings in one call of &cqm_ops.read: 24 register reads, or about 10 us. */
#define CQM_BATCH	8

#define CQM_NO_GROUP	U32_MAX

struct cqm_core;
struct cqm_monr;
struct cqm_rmid;
struct cqm_slot;

enum cqm_event_id {
	CQM_TOTAL,
	CQM_LOCAL,
	CQM_NR_COUNTERS,
	CQM_OCCUPANCY = CQM_NR_COUNTERS,
	CQM_NR_EVENTS,
};

enum cqm_status {
	CQM_OK,
	CQM_UNAVAILABLE,	/* the hardware has no data for the RMID */
	CQM_ERROR,
	CQM_RESTARTED,		/* as CQM_OK, and the counter has started from zero */
};

enum cqm_change {
	CQM_GRANT,
	CQM_REVOKE,
	CQM_RECYCLE,		/* a lease that nobody holds has become clean */
};

/* One RMID in one domain of a pool. */
struct cqm_reading {
	u32			rmid;
	unsigned int		node;
	enum cqm_status		status[CQM_NR_EVENTS];
	u64			raw[CQM_NR_EVENTS];
	bool			partial;	/* the total is set to leave out some reads */
};

/**
 * struct cqm_ops - how the core reaches the machine; all may sleep
 * @alloc:	get zeroed memory for kvfree()
 * @clock:	get the time
 * @read:	fill in at most CQM_BATCH readings
 * @to_bytes:	convert from the hardware's units
 * @mark:	call cqm_claim_mark() on the claim that each CPU of a pool runs on
 * @sync:	make the CPUs of a pool run on the claim that cqm_choose() now gives
 * @spare:	count the RMIDs that could be leased
 * @lease:	get an RMID, or a negative error
 * @release:	give one back, with its largest occupancy
 * @lent:	report traffic that a lease has counted in the place of a group
 * @alive:	say whether a monr's cgroup could be watched again
 * @forget:	a monr is about to be freed, and must not be chosen any more
 * @notify:	report a change, for tracing
 */
struct cqm_ops {
	void *(*alloc)(struct cqm_core *core, size_t size);
	u64 (*clock)(struct cqm_core *core);
	void (*read)(struct cqm_core *core, unsigned int pool, struct cqm_reading *readings,
		     unsigned int nr);
	u64 (*to_bytes)(struct cqm_core *core, u32 rmid, enum cqm_event_id event, u64 units);
	void (*mark)(struct cqm_core *core, unsigned int pool);
	void (*sync)(struct cqm_core *core, unsigned int pool);
	unsigned int (*spare)(struct cqm_core *core);
	int (*lease)(struct cqm_core *core);
	void (*release)(struct cqm_core *core, u32 rmid, u64 occupancy);
	void (*lent)(struct cqm_core *core, unsigned int domain, u32 group,
		     enum cqm_event_id event, u64 bytes);
	bool (*alive)(struct cqm_core *core, struct cqm_monr *monr);
	void (*forget)(struct cqm_core *core, struct cqm_monr *monr);
	void (*notify)(struct cqm_core *core, enum cqm_change change, struct cqm_rmid *rmid);
};

struct cqm_config {
	unsigned int		nr_pools;
	unsigned int		nr_nodes;	/* domains in a pool */
	unsigned int		nr_rmids;
	unsigned int		width;		/* of a bandwidth counter, in bits */
	unsigned long		events;		/* a bit for each that the hardware has */
	u64			domain_size;
	u64			threshold;	/* resctrl's, for a clean RMID; may change */
	unsigned int		limit;		/* on leases */
	unsigned int		nr_counters;	/* for bandwidth in a pool, or 0 for enough */
	bool			silent;		/* those can change hands unseen; may change */
	u64			period;		/* of a turn */
};

enum cqm_counter_state {
	CQM_COUNTER_UNREAD,
	CQM_COUNTER_GOOD,	/* @prev is the previous reading */
	CQM_COUNTER_IDLE,	/* no traffic was missed since, but it may restart */
	CQM_COUNTER_LOST,	/* traffic may have been missed since */
};

struct cqm_counter {
	u64			prev;
	enum cqm_counter_state	state;
};

/*
 * What is known of a monr: its occupancy, or its running total of traffic.
 * The truth is between @min and @max.
 */
struct cqm_figure {
	u64			min;
	u64			max;
	u64			errors;		/* traffic: time unread; occupancy: RMIDs */
	u64			count;		/* traffic that was measured as its own */
	u64			doubts;		/* readings at which that was not all */
	u64			guess;		/* the likeliest traffic */
	s64			late;		/* a better guess, */
	u64			rough;		/*   in the place of this part of it, */
	u64			late_from;	/*   for the time from here */
	u64			late_to;	/*   to here */
	u64			prior;		/* occupancy to add to @max */
	bool			warm;		/* that is too much to ignore */
};

/* The traffic between two figures. */
struct cqm_interval {
	u64			length;
	u64			unread;		/* the part of @length lost to errors */
	u64			min;
	u64			max;
	u64			count;
	u64			guess;
	bool			in_doubt;
};

/* A monr in one domain. */
struct cqm_tally {
	struct cqm_figure	figures[CQM_NR_EVENTS];
	u64			unread_to[CQM_NR_COUNTERS];	/* end of the last error */
	u64			old;		/* sum of &cqm_claim.old over its claims */
	u64			old_traffic[CQM_NR_COUNTERS];	/* their write-backs, at most */
	u64			old_seen[CQM_NR_COUNTERS];	/* those of its ancestors */
};

/* Both are true. They differ so that no CPU relies on an alarm that another has yet to set. */
#define CQM_RAN		1
#define CQM_WOKE	2

struct cqm_claim {
	u32			id;		/* of @rmid, for the switch path */
	u8			ran;		/* see core.h */
	bool			active;		/* it ran before the reading in hand */
	bool			*alarm;		/* to set if it runs, while it is dormant */
	struct cqm_rmid		*rmid;
	struct cqm_monr		*monr;
	struct cqm_slot		*slot;		/* that used it last, if any */
	struct list_head	by_rmid;	/* or in &cqm_pool.dormant */
	struct list_head	by_monr;	/* not for the root */
	u32			lines[CQM_MAX_NODES];
	u32			old[CQM_MAX_NODES];	/* of those, may be a descendant's prior */
	u64			epoch;		/* at which @old was last set */
	u64			ran_at;		/* or when its slot came to it */
	u64			guess[CQM_NR_COUNTERS];	/* for the reading in hand */
	struct rcu_head		rcu;
};

static inline void cqm_claim_mark(struct cqm_claim *claim)
{
	bool *alarm;

	/* Many CPUs share the line. */
	if (READ_ONCE(claim->ran) == CQM_RAN)
		return;

	alarm = READ_ONCE(claim->alarm);
	WRITE_ONCE(claim->ran, alarm ? CQM_WOKE : CQM_RAN);
	if (unlikely(alarm)) {
		/* Pairs with the xchg() in cqm_slots_rouse(). */
		smp_store_release(alarm, true);
	}
}

/* One RMID in one domain. */
struct cqm_node {
	struct cqm_counter	counters[CQM_NR_COUNTERS];
	u64			occupancy;
	bool			unknown;	/* @occupancy could not be read again */
	u64			inherited;	/* lines from before &cqm_rmid.author, at most */
	u64			unpaid;		/* of those, not yet taken for written back */
	u64			credit[CQM_NR_COUNTERS];	/* see cqm_guess_room() */
	u64			rate;		/* of its latest traffic, without those */
};

/* One RMID in one pool, for as long as it is leased, is a group's, or tags lines. */
struct cqm_rmid {
	u32			id;
	u32			group;		/* that its counts belong to, or CQM_NO_GROUP */
	struct cqm_pool		*pool;
	struct cqm_slot		*holder;
	struct cqm_claim	*author;	/* of the last holder */
	struct cqm_claim	root;		/* also stands for lines of unknown origin */
	struct list_head	claims;
	struct list_head	entry;		/* in &cqm_pool.rmids */
	struct list_head	resting;	/* in &cqm_pool.resting */
	struct list_head	unsettled;	/* in &cqm_pool.unsettled */
	struct list_head	batch;		/* in a list on the stack */
	u64			read_at;
	u64			rested_at;	/* when it last began to rest */
	u64			wrote_at;	/* when it last showed traffic */
	u64			shrank_at;	/* when its occupancy last fell */
	u64			unexplained;	/* traffic that no borrower's rate accounts for */
	struct list_head	by_cost;	/* in another */
	u64			cost;		/* of ending the lease */
	struct rcu_head		rcu;
	struct cqm_node		nodes[];
};

struct cqm_rate {
	u64			bytes;		/* in &cqm_slot.measured */
	u64			first;		/* of those, in &cqm_slot.first */
	u64			guessed;	/* in &cqm_slot.waited */
	u64			rough;		/* guessed while it had no rate */
	u64			late;		/* guessed since, for that time */
};

/* The rate of a lender's unexplained traffic. */
struct cqm_level {
	u64			usual;
	u64			noise;		/* by how much a look differs from that */
	u64			own;		/* bursts that were no suspect's; fades in 25 s */
	u64			last;		/* in the last look */
	s64			swing;		/* by how much that was unusual */
	u64			surplus;	/* bytes above the usual, */
	u64			rose_at;	/*   since this time */
	u64			searched;	/* the part of that for which there was a hunt */
};

struct cqm_slot {
	struct cqm_claim	*claim;		/* to run on */
	u32			group;
	u32			strayed;	/* a group that it ran in with no slot */
	struct cqm_slot		*next;		/* of this monr and pool */
	struct cqm_slot		*parent;
	struct cqm_monr		*monr;
	struct cqm_pool		*pool;
	struct cqm_rmid		*held;
	struct cqm_rmid		*used;		/* held or borrowed */
	struct list_head	claims;		/* of the monr in this pool, if @group is 0 */
	struct list_head	entry;		/* in &cqm_pool.slots */
	struct list_head	awake;		/* in &cqm_pool.awake */
	struct rcu_head		rcu;
	u64			ran_at;
	bool			waiting;	/* it has run since it last held an RMID */
	bool			passed_over;	/* dormant, or roused since the last sweep */

	/* guess.c */
	struct cqm_rate		(*rates)[CQM_NR_COUNTERS];	/* by node */
	u64			measured;
	u64			first;		/* of that, its first turn, during its second */
	u64			waited;		/* since, but for sleep */
	u64			unrated;	/* the same, before it had a rate */
	u64			unrated_from;
	u64			unrated_to;
	u64			heat;		/* traffic, which fades */
	u64			peak;		/* of that, which fades more slowly */
	u64			unrated_heat;	/* of its borrowers that have no rate */
	u64			heat_at;
	u64			recent;		/* traffic since @recent_at */
	u64			recent_at;
	u8			fades;		/* halvings of @rates in this turn */
	bool			returned;	/* it has had a second turn */

	/* policy.c */
	struct list_head	ranking;
	u64			since;		/* it last got or lost a lease; 0 heads the queue */
	u64			weight;
	u64			renew_at;
	u8			renewals;
	u8			rank;
	bool			kept;		/* it holds a lease without taking turns */

	/* jump.c */
	struct cqm_level	level;

	/* hunt.c */
	struct cqm_rmid		*probe;		/* that it runs on */
	unsigned int		suspicion;	/* 0 for no suspect; the highest are on probes */
	unsigned int		streak;		/* steps in a row that it has run in */
	unsigned int		absences;	/* or has not, though the jump was there */
	u64			slept_at;	/* the end of its streak before that */
	u64			most;		/* the traffic that it can have had since */
	s64			blame;		/* its lender's swings while it ran */
};

/* What tally.c adds up over the claims on one RMID in a monr's subtree. */
struct cqm_sum {
	struct cqm_monr		*next;
	bool			listed;
	bool			has_author;
	unsigned int		active;
	u64			lines;
	u64			guess[CQM_NR_COUNTERS];
};

struct cqm_monr {
	struct cqm_monr		*parent;
	struct list_head	children;
	struct list_head	sibling;
	struct list_head	closed;		/* in &cqm_core.closed */
	unsigned int		refs;		/* one of them for each child */
	unsigned int		depth;
	unsigned int		watchers;
	unsigned int		watched_below;
	unsigned int		pins;
	bool			donor;		/* see cqm_prior_donate() */
	bool			broken;		/* lost track of, for lack of memory */
	u64			epoch;		/* at which a descendant last got a prior */
	void			*data;		/* the caller's */
	u64			cgroup_id;	/* likewise */
	pid_t			pid;		/* likewise */
	struct cqm_tally	*tallies;	/* by domain */
	struct cqm_sum		sum;
	struct rcu_head		rcu;
	struct cqm_slot		slots[];	/* by pool, for group 0 */
};

struct cqm_hunt {
	struct cqm_slot		*jumped;	/* a lender to start on */
	struct cqm_slot		*lender;	/* NULL between hunts */
	struct cqm_rmid		*probes[2];
	bool			thorough;	/* see cqm_hunt_start() */
	u64			start;
	bool			stark;		/* the jump dwarfs the rest, so a step shows it */
	bool			paused;		/* the last step lacked the jump */
	unsigned int		steps;		/* that did not */
	unsigned int		prime;		/* the suspicion of those on the probes */
	u64			seen_at;	/* the last of those */
	u64			rose_at;	/* the lender's traffic, later by each pause */
	u64			jump;		/* the rate to be explained */
	u64			found;		/* the part of that which has been */
};

struct cqm_pool {
	unsigned int		index;
	bool			online;
	bool			strayed;	/* one of its slots has */
	bool			shaken;		/* a counter may have changed hands unseen */
	bool			shaken_late;	/* or did so during the last reading */
	bool			crowded;	/* a watched slot has to borrow */
	struct cqm_slot		**groups;	/* the root's slots, by group */
	struct cqm_rmid		**by_id;
	struct list_head	rmids;
	struct list_head	resting;	/* leases that nobody holds here */
	struct list_head	unsettled;	/* RMIDs that are not in the occupancy figures */
	struct list_head	slots;		/* parents first */
	struct list_head	awake;		/* those that are not dormant */
	struct list_head	dormant;	/* the claims of the others */
	unsigned int		nr_dormant;
	bool			alarm;		/* one of those has run */
	u64			read_at;	/* all its RMIDs */
	u64			stirred_at;	/* the occupancy of any changed */
	u64			rebalance_at;
	u64			looked_at;
	u64			bar;		/* the weight that it takes to keep a lease */
	struct cqm_hunt		hunt;
};

struct cqm_core {
	const struct cqm_ops	*ops;
	struct cqm_config	config;
	struct cqm_monr		*root;
	struct cqm_pool		*pools;
	struct list_head	closed;		/* monrs that are kept only for their claims */
	unsigned long		*leased;
	unsigned int		nr_leased;
	unsigned int		nr_groups;
	unsigned int		nr_pinned;
	unsigned int		nr_gauges;	/* occupancy events, counted by the caller */
	bool			unhooked;	/* CPUs do not call cqm_choose() */
	bool			blind;		/* counters may be reset at any moment */
	u64			epoch;
	u64			swept_epoch;
	u64			now;
	u64			started_at;
	u64			swept_at;
	u64			tidied_at;
};

#endif /* _INTEL_CQM_TYPES_H */
