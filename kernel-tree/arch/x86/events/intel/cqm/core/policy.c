// SPDX-License-Identifier: GPL-2.0
/*
 * Who holds the leases when there are too few
 *
 * Fair turns would spend them on the quiet. Here the heaviest slots keep theirs,
 * and the rest take turns with what is left. cqm_rebalance() decides that, and
 * other files ask for it through &cqm_pool.rebalance_at. Between its runs, only
 * cqm_admit() grants a lease. lease.c says which leases a slot may have.
 *
 * A holder loses its lease when its turn ends, when cqm_lease_lightest() picks it
 * for a more urgent use, or when resctrl recalls the lease.
 */

#include <linux/list_sort.h>

#include "internal.h"

/* What entitles a slot to keep a lease, before its weight does. */
enum cqm_rank {
	CQM_RANK_NONE,
	CQM_RANK_TOP,		/* has watched descendants and no watched ancestor */
	CQM_RANK_PIN,
};

/* One run of cqm_rebalance(). */
struct cqm_plan {
	struct cqm_core		*core;
	struct cqm_pool		*pool;
	struct list_head	slots;		/* watched; not roots, nor idle in a crowd */
	unsigned int		capacity;
	unsigned int		nr_slots;
	unsigned int		nr_tops;
	unsigned int		nr_roots;	/* the root's slots that hold a lease */
	unsigned int		nr_waiting;
	u64			weight;
	u64			waiting_weight;
};

/* A sixteenth are never kept, and at least the two that a hunt needs. */
static unsigned int cqm_keepable(unsigned int capacity)
{
	return cqm_less(capacity, max(2, capacity / 16));
}

static bool cqm_has_slack(struct cqm_plan *plan)
{
	return plan->capacity >= CQM_ROOMY;
}

static bool cqm_all_fit(struct cqm_plan *plan)
{
	return plan->nr_slots <= plan->capacity;
}

/* A holder that does not run gets a second to start, not a whole period. */
static bool cqm_turn_over(struct cqm_core *core, struct cqm_slot *slot)
{
	u64 length = core->config.period;

	if (slot->ran_at <= slot->since) {
		/* It has just started, and has yet to be weighed. */
		if (READ_ONCE(slot->claim->ran))
			return false;
		length = min(length, NSEC_PER_SEC);
	}
	return core->now - slot->since >= length;
}

/* The lines that are certainly the holder's. Nobody could measure them again. */
static u64 cqm_own_lines(struct cqm_core *core, struct cqm_slot *slot)
{
	if (!slot->held || !core->nr_gauges)
		return 0;
	return cqm_occupancy(core, slot->held) - cqm_lease_dirt(core, slot->held, slot->monr);
}

static bool cqm_is_top(struct cqm_monr *monr)
{
	if (!monr->watched_below)
		return false;

	for (monr = monr->parent; monr->parent; monr = monr->parent) {
		if (monr->watchers)
			return false;
	}
	return true;
}

/* A holder must not lose its lease for being idle when it no longer is. */
static void cqm_refresh(struct cqm_plan *plan)
{
	struct cqm_pool *pool = plan->pool;
	u64 most = min(plan->core->config.period, CQM_SWEEP_NS) / (pool->rebalance_at ? 3 : 10);

	if (pool->hunt.jumped || (pool->crowded && plan->core->now - pool->read_at > most))
		cqm_read_pool(plan->core, pool);
}

/* A weight is a second's traffic plus the occupancy. */
static void cqm_weigh(struct cqm_plan *plan)
{
	struct cqm_core *core = plan->core;
	struct cqm_slot *slot, *next;

	/* They may all fit by now. */
	if (plan->pool->nr_dormant <= plan->capacity)
		cqm_slots_rouse(plan->pool, true);
	plan->nr_slots = plan->pool->nr_dormant;

	list_for_each_entry(slot, &plan->pool->awake, awake) {
		cqm_assert(!slot->held || slot->held->holder == slot);
		cqm_assert(slot->used == (slot->held ?: slot->parent->used));
		slot->weight = cqm_slot_rate(core, slot) + cqm_own_lines(core, slot);
		plan->weight += slot->weight + slot->unrated_heat;
		plan->waiting_weight += slot->unrated_heat;
		if (!slot->parent) {
			plan->nr_roots += slot->held->id != slot->group;
			continue;
		}
		if (!slot->monr->watchers)
			continue;

		slot->rank = slot->monr->pins ? CQM_RANK_PIN :
			     cqm_is_top(slot->monr) ? CQM_RANK_TOP : CQM_RANK_NONE;
		list_add_tail(&slot->ranking, &plan->slots);

		plan->nr_slots++;
		plan->nr_tops += slot->rank == CQM_RANK_TOP;
		plan->nr_waiting += slot->waiting;
		plan->waiting_weight += slot->waiting ? slot->weight : 0;
	}

	list_for_each_entry_safe(slot, next, &plan->slots, ranking) {
		/* A few tops stay exact at little cost. Many would leave nothing for the rest. */
		if (slot->rank == CQM_RANK_TOP && plan->nr_tops > max(1, plan->capacity / 4))
			slot->rank = CQM_RANK_NONE;

		/* There can be thousands, and none is to get a lease. */
		if (!slot->held && !slot->waiting && !slot->rank && !cqm_all_fit(plan)) {
			slot->kept = false;
			list_del(&slot->ranking);
		}
	}
}

/* Each change costs lines that are in doubt for long, so it takes a clear lead. */
static u64 cqm_score(struct cqm_core *core, struct cqm_slot *slot)
{
	if (!slot->kept)
		return slot->weight;
	return slot->weight + slot->weight / 4 + 2 * cqm_own_lines(core, slot);
}

static int cqm_best_first(void *core, const struct list_head *a, const struct list_head *b)
{
	struct cqm_slot *x = list_entry(a, struct cqm_slot, ranking);
	struct cqm_slot *y = list_entry(b, struct cqm_slot, ranking);

	if (x->rank != y->rank)
		return x->rank < y->rank;
	return cqm_score(core, x) < cqm_score(core, y);
}

/* Equals take turns, which estimates them all. Three times the average is kept. */
static void cqm_choose_kept(struct cqm_plan *plan)
{
	u64 bar = plan->nr_waiting ? div_u64(3 * plan->waiting_weight, plan->nr_waiting) : 0;
	unsigned int nr = plan->nr_roots;
	struct cqm_core *core = plan->core;
	struct cqm_slot *slot;

	list_sort(core, &plan->slots, cqm_best_first);
	/* A hunt is not worth its cost for less than 0.4% of the whole. */
	plan->pool->bar = max(bar, plan->weight / 256);
	list_for_each_entry(slot, &plan->slots, ranking) {
		u64 score = cqm_score(core, slot), lines = cqm_own_lines(core, slot);

		if (slot->rank == CQM_RANK_PIN)
			slot->kept = true;
		else if (slot->rank == CQM_RANK_TOP)
			slot->kept = nr + 1 < plan->capacity;
		else
			slot->kept = nr < cqm_keepable(plan->capacity) &&
				     (slot->held || slot->waiting) &&
				     (score > bar || lines > CQM_FEW_LINES);

		nr += slot->kept;
		if (slot->kept && !slot->rank && nr == cqm_keepable(plan->capacity))
			plan->pool->bar = max(plan->pool->bar, score);
	}
}

/* The root needs a lease only to tell old lines from new, and not at the cost of a turn. */
static void cqm_unseat_roots(struct cqm_plan *plan)
{
	bool room = plan->nr_slots + plan->nr_roots <= plan->capacity;
	struct cqm_slot *slot;

	if (!plan->nr_roots || (plan->core->nr_gauges && (room || !cqm_all_fit(plan))))
		return;

	list_for_each_entry(slot, &plan->pool->awake, awake) {
		if (!slot->parent)
			cqm_revoke(plan->core, slot);
	}
	plan->nr_roots = 0;
}

static unsigned int cqm_nr_unheld(struct cqm_plan *plan)
{
	return list_count_nodes(&plan->pool->resting) +
	       cqm_less(plan->capacity, plan->core->nr_leased);
}

/* End the turns that are over, lightest first, as far as others are waiting. */
static void cqm_end_turns(struct cqm_plan *plan)
{
	unsigned int wanted = 0;
	struct cqm_slot *slot;

	if (cqm_all_fit(plan))
		return;

	list_for_each_entry(slot, &plan->slots, ranking)
		wanted += !slot->held && (slot->waiting || slot->kept);
	if (wanted)
		wanted = cqm_less(wanted + cqm_has_slack(plan), cqm_nr_unheld(plan));

	list_for_each_entry_reverse(slot, &plan->slots, ranking) {
		if (wanted && slot->held && !slot->kept && cqm_turn_over(plan->core, slot)) {
			cqm_revoke(plan->core, slot);
			wanted--;
		}
	}
}

/* Free a lease for @slot, see cqm_lease_lightest(). */
static struct cqm_rmid *cqm_displace(struct cqm_core *core, struct cqm_slot *slot, u64 below,
				     bool clean)
{
	struct cqm_slot *lightest = cqm_lease_lightest(core, slot, below, clean);
	struct cqm_rmid *rmid = lightest ? lightest->held : NULL;

	if (!rmid)
		return NULL;

	cqm_revoke(core, lightest);
	/* Its last reading can have found more lines. */
	return cqm_lease_suits(core, rmid, slot) ? rmid : NULL;
}

/* A lease that puts no traffic in doubt, and leaves room under the threshold; or NULL. */
static struct cqm_rmid *cqm_find_clean(struct cqm_core *core, struct cqm_slot *slot, u64 weight)
{
	struct cqm_rmid *rmid = cqm_lease_find(core, slot, false);
	u64 most = min(core->config.threshold / 2, CQM_FEW_LINES);

	if ((!rmid || cqm_lease_dirt(core, rmid, slot->monr) > most) && slot->pool->crowded)
		rmid = cqm_displace(core, slot, weight / 4, true);
	return rmid && cqm_lease_dirt(core, rmid, slot->monr) <= most ? rmid : NULL;
}

static void cqm_seat(struct cqm_core *core, struct cqm_slot *slot)
{
	struct cqm_rmid *rmid;

	/* A turn is cut short only for rank, or for a slot at the head of the queue. */
	if (slot->monr->pins || slot->rank || !slot->since) {
		rmid = cqm_find_clean(core, slot, slot->monr->pins ? U64_MAX : slot->weight);
		rmid = rmid ?: cqm_lease_find(core, slot, false);
		rmid = rmid ?: cqm_displace(core, slot, U64_MAX, false);
	} else {
		rmid = cqm_lease_find(core, slot, true);
	}
	if (rmid)
		cqm_grant(core, slot, rmid);
}

static void cqm_seat_kept(struct cqm_plan *plan)
{
	struct cqm_slot *slot;

	list_for_each_entry(slot, &plan->slots, ranking) {
		if (slot->kept && !slot->held)
			cqm_seat(plan->core, slot);
	}
}

/* The lines on a holder's RMID that other monrs' figures are waiting to see leave. */
static u64 cqm_blocking_lines(struct cqm_core *core, struct cqm_slot *slot)
{
	u64 lines = 0, old = cqm_sum_nodes(core, slot->claim->old);
	struct cqm_claim *claim;

	/* Half of what makes a prior too large to ignore. */
	if (old > core->config.domain_size * core->config.nr_nodes / 20)
		return old;

	list_for_each_entry(claim, &slot->held->claims, by_rmid) {
		if (claim != slot->claim)
			lines += cqm_sum_nodes(core, claim->lines);
	}
	lines = min(lines, cqm_lease_dirt(core, slot->held, slot->monr));
	/* Their write-backs put its traffic in doubt too, unless it is the root. */
	return lines > min(core->config.threshold, slot->parent ? CQM_FEW_LINES : ~0U) ? lines : 0;
}

/* The group's own RMID, if @slot is a root that has left it, and it has drained since. */
static struct cqm_rmid *cqm_drained_home(struct cqm_core *core, struct cqm_slot *slot)
{
	struct cqm_rmid *rmid = slot->pool->by_id[slot->group];

	if (slot->parent || rmid->holder || cqm_occupancy(core, rmid) > core->config.threshold / 4)
		return NULL;
	return rmid;
}

/*
 * A claim's bound falls only with its RMID's occupancy, which a busy holder keeps
 * up. Moving the holder to a clean lease lets the old one drain. Hot lines never
 * do, and each attempt dirties a lease, so attempts grow rarer.
 */
static void cqm_renew(struct cqm_plan *plan)
{
	struct cqm_core *core = plan->core;
	struct cqm_slot *slot;

	if (!core->nr_gauges || (!cqm_all_fit(plan) && !cqm_has_slack(plan)))
		return;

	list_for_each_entry(slot, &plan->pool->awake, awake) {
		struct cqm_rmid *rmid = cqm_drained_home(core, slot);
		u64 lines;

		/* In a crowd, a root gives its lease back as soon as it can. */
		if (!rmid || !plan->pool->crowded) {
			if (!slot->held || core->now < slot->renew_at)
				continue;
			if (slot->parent && !slot->kept && !cqm_all_fit(plan))
				continue;

			lines = cqm_blocking_lines(core, slot);
			if (lines && !rmid)
				rmid = cqm_find_clean(core, slot, max(lines, slot->weight));
			if (!lines || !rmid)
				continue;
		}

		cqm_grant(core, slot, rmid);
		slot->renew_at = core->now + (CQM_SWEEP_NS << slot->renewals);
		slot->renewals = min(slot->renewals + 1, 6);
	}
}

static int cqm_longest_first(void *unused, const struct list_head *a, const struct list_head *b)
{
	struct cqm_slot *x = list_entry(a, struct cqm_slot, ranking);
	struct cqm_slot *y = list_entry(b, struct cqm_slot, ranking);

	/* Of those that have never had a turn, the likeliest to be loud go first. */
	if (x->since == y->since)
		return x->blame < y->blame;
	return x->since > y->since;
}

/* If all fit, idle slots get leases too, so that they are exact when they start. */
static void cqm_start_turns(struct cqm_plan *plan)
{
	unsigned int nr = cqm_nr_unheld(plan);
	bool all = cqm_all_fit(plan);
	struct cqm_slot *slot;
	struct cqm_rmid *rmid;

	/* Leave one to become clean, for a newcomer or for a renewal. */
	if (!all && cqm_has_slack(plan) && !plan->pool->hunt.lender && plan->core->nr_gauges &&
	    plan->nr_waiting >= nr)
		nr = cqm_less(nr, 1);

	list_sort(NULL, &plan->slots, cqm_longest_first);
	list_for_each_entry(slot, &plan->slots, ranking) {
		/* A hunt would wait in vain for a suspect that has left. */
		if (!nr || slot->held || !(all || (slot->waiting && !slot->probe)))
			continue;

		/* With a lease for each that waits, none need wait for a rest. */
		rmid = cqm_lease_find(plan->core, slot, !all && plan->nr_waiting > nr);
		if (rmid) {
			cqm_grant(plan->core, slot, rmid);
			nr--;
		}
	}
}

static void cqm_schedule(struct cqm_plan *plan)
{
	struct cqm_pool *pool = plan->pool;
	struct cqm_core *core = plan->core;
	bool crowded = !cqm_all_fit(plan);
	struct cqm_slot *slot;
	u64 next = U64_MAX;

	list_for_each_entry(slot, &plan->slots, ranking) {
		u64 end = slot->since + core->config.period;

		crowded |= !slot->held;
		if (slot->held && !slot->kept && end > core->now)
			next = min(next, end);
	}

	/* Resting leases come ready at no set time. */
	next = min(next, core->now + min(core->config.period, CQM_SWEEP_NS) / 2);
	pool->rebalance_at = crowded ? next : U64_MAX;
	if (crowded && !pool->crowded)
		cqm_hunt_clear_counts(core, pool);
	pool->crowded = crowded;
}

/**
 * cqm_rebalance() - decide who holds the leases in a pool, and move them
 * @core:	the core
 * @pool:	a pool that is online
 */
void cqm_rebalance(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_plan plan = {
		.core		= core,
		.pool		= pool,
		.slots		= LIST_HEAD_INIT(plan.slots),
		.capacity	= cqm_capacity(core),
	};

	cqm_refresh(&plan);
	cqm_weigh(&plan);
	cqm_unseat_roots(&plan);
	cqm_choose_kept(&plan);
	cqm_end_turns(&plan);
	cqm_seat_kept(&plan);
	if (pool->hunt.jumped)
		cqm_hunt_start(core, pool);
	/* A renewal may delay a turn, but must not make anyone need one. */
	if (cqm_all_fit(&plan))
		cqm_start_turns(&plan);
	cqm_renew(&plan);
	if (!cqm_all_fit(&plan))
		cqm_start_turns(&plan);
	/* Close the accounts of the borrowers that have just left. */
	if (plan.nr_waiting)
		cqm_read_lenders(core, pool);
	cqm_schedule(&plan);
}

/**
 * cqm_admit() - give a new slot a lease at once if that is cheap, or if it is pinned
 * @core:	the core
 * @slot:	a watched slot
 * @has_run:	its tasks may have lines in the cache already
 *
 * One that has not run is exact for good if it starts on a clean lease, and is
 * the likeliest to fill the cache. So it may have the one that turns leave.
 */
void cqm_admit(struct cqm_core *core, struct cqm_slot *slot, bool has_run)
{
	struct cqm_pool *pool = slot->pool;
	struct cqm_rmid *rmid;

	cqm_slot_rouse(slot);
	if (slot->held || !pool->online)
		return;

	if (slot->monr->pins) {
		cqm_seat(core, slot);
	} else if (!has_run || !pool->crowded) {
		rmid = cqm_lease_find(core, slot, false);
		if (rmid)
			cqm_grant(core, slot, rmid);
	}

	if (!slot->held || pool->crowded || slot->monr->pins)
		pool->rebalance_at = 0;
}
