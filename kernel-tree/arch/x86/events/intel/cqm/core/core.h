/* SPDX-License-Identifier: GPL-2.0 */
/*
 * intel_cqm: read this first
 *
 * The hardware tags each cache line, and counts each byte of memory traffic,
 * by the RMID that the CPU carried. There are often fewer RMIDs than cgroups.
 * core/ shares them out and turns their counters into figures. It knows nothing
 * of x86 or of perf, and reaches the hardware through &struct cqm_ops.
 * machine/ supplies those, and perf/ makes events of the figures. Calls go one
 * way: from perf/ to machine/ to core/.
 *
 * Terms
 * -----
 *
 * domain	The part of an L3 cache that has its own counters: all of it, or
 *		one Sub-NUMA Cluster node. Figures are kept for each domain.
 * pool		An L3 cache. Its domains add up one RMID, so RMIDs are shared
 *		out for each pool.
 * group	A resctrl group, named by its RMID. The default group is 0.
 * lease	An RMID that we have from resctrl, good in every pool. It is dirty
 *		while it tags lines, and rests in a pool where nobody holds it.
 * monr		A monitored resource: one in a tree that follows the cgroups.
 *		The root is the whole system. A figure covers a monr's subtree.
 * watched	Said of a monr that has an event. The others only lead to such
 *		monrs, and their tasks count as those of their parent.
 * slot		A monr's own tasks in one pool and one group.
 * hold		A slot holds an RMID, or else borrows that of the nearest
 *		ancestor that does, its lender. The root holds the group's own.
 *		A borrower that has run is waiting.
 * claim	The record that a monr's own tasks have used an RMID: whether
 *		they ran since it was last read, and at most how many of its
 *		lines are theirs. The last holder's claim is the author.
 * sweep	A reading of every RMID that is in use.
 * prior	Lines that a monr's tasks filled before it was watched.
 * guess	The likeliest share of a borrower in its lender's traffic.
 * crowded	Said of a pool in which a watched slot has to borrow.
 * weight	A slot's traffic in a second plus its occupancy. The heaviest are
 *		kept: they hold a lease without taking turns.
 * turn		A period for which a slot holds a lease that it will not keep.
 * renewal	Moving a holder to a clean lease, so that its old one drains.
 * look		A reading of the lenders alone. In a hunt it is a step.
 * hunt		A search for the cause of a jump in a lender's traffic. It moves
 *		some borrowers, the suspects, to two spare leases, the probes.
 * dormant	Said of a borrower that has been idle for long, and is passed over.
 * pin		A promise that a monr's slots hold leases.
 * target	What an event measures: a cgroup's monr, or a set of cells.
 * crew		The events that a tool adds up, see perf/crew.c.
 * cell		A monr for those tasks of a target that are in one cgroup.
 *
 *		root  holds 0
 *		 |
 *		kubepods  holds 7		RMID 7: claims of kubepods, a, c
 *		/      \			RMID 9: claim of b, and one of a,
 *	     pod1      pod2				which held it before
 *	     /  \        \
 *	    a    b        c			a and c borrow 7, b holds 9
 *
 * Figures come from claims alone. What an RMID counts is certainly a monr's if
 * all claims on it are in that monr's subtree, and possibly if some are. That
 * gives a lower and an upper bound, which meet when the figure is exact. Above,
 * kubepods is exact, and so is b once the lines of a have left RMID 9. So no
 * choice of who holds what can make a figure wrong, only less certain, and
 * policy.c is free to choose.
 *
 * Locking
 * -------
 *
 * The caller serialises everything here but cqm_choose(). In the driver that is
 * cqm_mutex, and the order is, outermost first:
 *
 *   exec_update_lock, cqm_setup_mutex, cpus_read_lock(), rdtgroup_mutex,
 *   cqm_mutex, cqm_tag_lock
 *
 * perf_event_context::mutex is outside cqm_mutex too. cqm_mutex is held during
 * sweeps, so fork, exit and cgroup moves avoid it, see perf/tag.c.
 *
 * The switch path
 * ---------------
 *
 * A CPU that switches tasks takes no lock. It races with two things:
 *
 *	switch			change			sweep
 *
 *	1 say "choosing"	a point slots at	A clear claim->ran
 *	  full barrier		  other claims		  full barrier
 *	2 find the claim	  full barrier		B ops->mark()
 *	3 set claim->ran	b ops->sync()		C read the counters
 *	4 say which claim	c read or free the	D add claim->ran to
 *	5 load its RMID		  old claims' RMIDs	  what A found
 *
 * b and B look at each CPU, and wait while it is choosing. If they come before
 * 1, the barriers make 2 see a, and 3 follow A. If they come after 4, b finds
 * the old claim and has the CPU choose again, and B sets claim->ran for a task
 * that stays on its CPU. A task that starts between A and C has set claim->ran
 * by D, and it stays set for the next reading too. So a claim can be said to
 * have run when it did not, which widens a bound, but never the reverse.
 *
 * Monrs, slots and claims are freed by RCU, since 2 can find them until b.
 */
#ifndef _INTEL_CQM_CORE_H
#define _INTEL_CQM_CORE_H

#include "types.h"

int cqm_core_init(struct cqm_core *core, const struct cqm_ops *ops,
		  const struct cqm_config *config);
void cqm_core_exit(struct cqm_core *core);
void cqm_pool_set_online(struct cqm_core *core, unsigned int pool, bool online);
void cqm_set_blind(struct cqm_core *core, bool blind);
int cqm_group_set(struct cqm_core *core, u32 group, bool exists);
u64 cqm_group_read(struct cqm_core *core, unsigned int domain, u32 group);
int cqm_set_limit(struct cqm_core *core, unsigned int limit);
void cqm_set_period(struct cqm_core *core, u64 period_ns);
void cqm_recall(struct cqm_core *core, unsigned int nr);
void cqm_tick(struct cqm_core *core);
u64 cqm_next_tick(struct cqm_core *core);

struct cqm_monr *cqm_monr_create(struct cqm_core *core, struct cqm_monr *parent);
void cqm_monr_put(struct cqm_core *core, struct cqm_monr *monr);
bool cqm_monr_drained(struct cqm_core *core, struct cqm_monr *monr);
void cqm_monr_expect(struct cqm_core *core, struct cqm_monr *monr, u32 group);
void cqm_sync(struct cqm_core *core);
void cqm_watch(struct cqm_core *core, struct cqm_monr *monr, bool has_run);
void cqm_prior_donate(struct cqm_core *core, struct cqm_monr *monr);
void cqm_unwatch(struct cqm_core *core, struct cqm_monr *monr);
unsigned int cqm_pins_left(struct cqm_core *core);
int cqm_pin(struct cqm_core *core, struct cqm_monr *monr);
void cqm_unpin(struct cqm_core *core, struct cqm_monr *monr);

void cqm_sweep(struct cqm_core *core);
void cqm_sweep_monr(struct cqm_core *core, struct cqm_monr *monr);
void cqm_figure_add(struct cqm_core *core, struct cqm_monr *monr, unsigned int domain,
		    enum cqm_event_id event, struct cqm_figure *sum);
bool cqm_occupancy_known(const struct cqm_core *core, const struct cqm_figure *figure);
struct cqm_interval cqm_interval(const struct cqm_figure *from, const struct cqm_figure *to,
				 u64 start, u64 end);
u64 cqm_running_ns(const struct cqm_interval *interval);

static inline void cqm_figure_merge(struct cqm_figure *sum, const struct cqm_figure *figure)
{
	sum->min += figure->min;
	sum->max += figure->max;
	sum->errors += figure->errors;
	sum->count += figure->count;
	sum->doubts += figure->doubts;
	sum->guess += figure->guess;
	sum->prior += figure->prior;
	sum->warm |= figure->warm;
	sum->rough += figure->rough;
	sum->late += figure->late;
	if (figure->late_to > sum->late_to) {
		sum->late_from = figure->late_from;
		sum->late_to = figure->late_to;
	}
}

static inline struct cqm_monr *cqm_monr_get(struct cqm_monr *monr)
{
	monr->refs++;
	return monr;
}

static inline struct cqm_slot *cqm_slot_find(struct cqm_monr *monr, struct cqm_pool *pool,
					     u32 group)
{
	struct cqm_slot *slot = &monr->slots[pool->index];

	/* The root has a slot for every group, too many to search. */
	if (!monr->parent)
		return READ_ONCE(pool->groups[group]);

	while (slot && slot->group != group)
		slot = READ_ONCE(slot->next);
	return slot;
}

struct cqm_claim *cqm_choose_in_group(struct cqm_core *core, struct cqm_monr *monr,
				      unsigned int pool, u32 group);

/**
 * cqm_choose() - steps 2 and 3 of the switch path
 * @core:	the core
 * @monr:	the lowest monr that contains the task
 * @pool:	the CPU's pool
 * @group:	the RMID that resctrl chose
 *
 * Return: The claim whose RMID to load. If NULL, load @group, and have
 * cqm_tick() called soon.
 */
static __always_inline struct cqm_claim *cqm_choose(struct cqm_core *core, struct cqm_monr *monr,
						    unsigned int pool, u32 group)
{
	struct cqm_claim *claim;

	if (group)
		return cqm_choose_in_group(core, monr, pool, group);

	claim = READ_ONCE(monr->slots[pool].claim);
	cqm_claim_mark(claim);
	return claim;
}

/* The same for a task that is the root's own, but on its group's RMID whatever the root holds. */
static inline struct cqm_claim *cqm_choose_own(struct cqm_core *core, unsigned int pool, u32 group)
{
	struct cqm_claim *claim = &READ_ONCE(core->pools[pool].by_id[group])->root;

	cqm_claim_mark(claim);
	return claim;
}

#endif /* _INTEL_CQM_CORE_H */
