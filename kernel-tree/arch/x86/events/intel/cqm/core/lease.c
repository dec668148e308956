// SPDX-License-Identifier: GPL-2.0
/*
 * Leases: getting them, moving them between slots, and giving them back
 *
 * In each pool a lease is held, or is a probe of a hunt, or rests. A dirty
 * one is not given back unless it must be: in resctrl's limbo it would be of no
 * use to anyone, while here it can count bandwidth, or return to its author.
 */

#include <linux/bitops.h>
#include <linux/list_sort.h>

#include "internal.h"

/**
 * cqm_capacity() - count the leases that there can be at present
 * @core:	the core
 *
 * Where RMIDs share a few bandwidth counters, loading one too many takes the
 * counter of another, which can be a group's. An eighth is left for new groups.
 *
 * Return: The number, which can be less than there are.
 */
unsigned int cqm_capacity(struct cqm_core *core)
{
	unsigned int nr = min(core->config.limit, core->nr_leased + core->ops->spare(core));
	unsigned int counters = core->config.nr_counters;

	return counters ? min(nr, cqm_less(counters - counters / 8, core->nr_groups)) : nr;
}

void cqm_lease_rest(struct cqm_core *core, struct cqm_rmid *rmid)
{
	rmid->rested_at = core->now;
	list_add_tail(&rmid->resting, &rmid->pool->resting);
}

static bool cqm_lease_more(struct cqm_core *core)
{
	int id = core->nr_leased < cqm_capacity(core) ? core->ops->lease(core) : -EBUSY;
	struct cqm_pool *pool;

	if (id < 0)
		return false;

	for (pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (!cqm_rmid_get(core, pool, id)) {
			core->ops->release(core, id, 0);
			return false;
		}
	}

	__set_bit(id, core->leased);
	core->nr_leased++;
	for (pool = core->pools; pool < cqm_pools_end(core); pool++)
		cqm_lease_rest(core, pool->by_id[id]);
	return true;
}

static bool cqm_monr_contains(struct cqm_monr *top, struct cqm_monr *monr)
{
	while (monr->depth > top->depth)
		monr = monr->parent;
	return monr == top;
}

/* The lines on @rmid that @monr's figures could not be sure of. */
u64 cqm_lease_dirt(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_monr *monr)
{
	if (rmid->author->monr == monr && !monr->watched_below && monr->parent)
		return cqm_inherited(core, rmid);
	return cqm_occupancy(core, rmid);
}

static struct cqm_monr *cqm_pin_above(struct cqm_monr *monr)
{
	while (monr && !monr->pins)
		monr = monr->parent;
	return monr;
}

static bool cqm_lease_dirty(struct cqm_core *core, struct cqm_rmid *rmid)
{
	return cqm_occupancy(core, rmid) > min(core->config.threshold, CQM_FEW_LINES);
}

/* Apart from @except, is there a lease for turns that has nothing of a pin's? */
static bool cqm_any_outside_pins(struct cqm_core *core, struct cqm_rmid *except)
{
	struct cqm_rmid *rmid;

	list_for_each_entry(rmid, &except->pool->rmids, entry) {
		if (rmid == except || !test_bit(rmid->id, core->leased) ||
		    (rmid->holder && rmid->holder->kept))
			continue;
		if (!cqm_pin_above(rmid->author->monr) ||
		    (!rmid->holder && !cqm_lease_dirty(core, rmid)))
			return true;
	}
	return core->nr_leased < cqm_capacity(core);
}

/* A dirty lease stays in its group, or resctrl's figures would be wrong, and in its pin. */
bool cqm_lease_suits(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *slot)
{
	struct cqm_monr *from = cqm_pin_above(rmid->author->monr), *to = cqm_pin_above(slot->monr);
	bool dirty = cqm_lease_dirty(core, rmid);

	if (rmid->group != slot->group && cqm_occupancy(core, rmid) > core->config.threshold)
		return false;
	if (dirty && from && !cqm_monr_contains(from, slot->monr))
		return false;

	/* A pin itself is better off with a dirty lease than with none. */
	if (!to || (to == slot->monr && !slot->held))
		return true;
	if (dirty && !cqm_monr_contains(to, rmid->author->monr))
		return false;

	/* What is in a pin must not tie up every lease, unless this one will not drain anyway. */
	return cqm_any_outside_pins(core, rmid) ||
	       (dirty && !rmid->holder && core->now - rmid->rested_at >= 3 * core->config.period);
}

/* Lines that leave with no traffic were only read, and the rest are likely to be alike. */
static bool cqm_lease_only_read(struct cqm_rmid *rmid)
{
	return rmid->shrank_at > rmid->rested_at && rmid->wrote_at <= rmid->rested_at;
}

/*
 * A turn is measured well only once the write-backs of the last are over. Three
 * periods is as long as that is waited for, which bounds the wait for a turn.
 */
static bool cqm_rested(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *heir)
{
	u64 lines = cqm_occupancy(core, rmid);

	if (!lines || (lines <= CQM_FEW_LINES && rmid->wrote_at <= rmid->rested_at))
		return true;
	/* Nothing is being filled or evicted. */
	if (core->now - rmid->pool->stirred_at > 2 * CQM_SWEEP_NS)
		return true;
	/* Such lines can hide all of a quiet heir's traffic, but a first rate is urgent. */
	if (cqm_lease_only_read(rmid) && heir->measured < core->config.period * 3 / 2)
		return true;
	if (rmid->shrank_at > rmid->rested_at &&
	    core->now - max(rmid->shrank_at, rmid->wrote_at) >= core->config.period)
		return true;
	return core->now - rmid->rested_at >= 3 * core->config.period;
}

static struct cqm_monr *cqm_topmost(struct cqm_monr *monr)
{
	struct cqm_monr *top = monr;

	for (; monr->parent; monr = monr->parent) {
		if (monr->watchers)
			top = monr;
	}
	return top;
}

/* Lower is better: the slot's own lines are a gain, and others' a loss. */
static s64 cqm_lease_loss(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *slot)
{
	u64 dirt = cqm_lease_dirt(core, rmid, slot->monr);

	/* Lines that pass from one watched subtree to another spoil the figures of both. */
	if (dirt && cqm_topmost(rmid->author->monr) != cqm_topmost(slot->monr))
		return 4 * dirt;
	return 2 * dirt - cqm_occupancy(core, rmid);
}

static struct cqm_rmid *cqm_best_resting(struct cqm_core *core, struct cqm_slot *slot, bool rested)
{
	struct cqm_rmid *rmid, *best = NULL;
	struct cqm_claim *claim;

	/* Its own first, so that the search below can stop at any that is empty. */
	list_for_each_entry(claim, &slot->monr->slots[slot->pool->index].claims, by_monr) {
		rmid = claim->rmid;
		if (!list_empty(&rmid->resting) && cqm_lease_loss(core, rmid, slot) < 0 &&
		    cqm_lease_suits(core, rmid, slot) && (!rested || cqm_rested(core, rmid, slot)))
			return rmid;
	}

	list_for_each_entry(rmid, &slot->pool->resting, resting) {
		if (!cqm_lease_suits(core, rmid, slot) || (rested && !cqm_rested(core, rmid, slot)))
			continue;
		if (!best || cqm_lease_loss(core, rmid, slot) < cqm_lease_loss(core, best, slot))
			best = rmid;
		if (!cqm_occupancy(core, best))
			break;
	}
	return best;
}

/**
 * cqm_lease_find() - find the best lease that nobody holds, or get a new one
 * @core:	the core
 * @slot:	who it is for
 * @rested:	pass over those whose write-backs may not be over
 *
 * Return: The lease, or NULL.
 */
struct cqm_rmid *cqm_lease_find(struct cqm_core *core, struct cqm_slot *slot, bool rested)
{
	struct cqm_rmid *best = cqm_best_resting(core, slot, rested);

	if ((!best || cqm_lease_loss(core, best, slot) > 0) && cqm_lease_more(core))
		best = cqm_best_resting(core, slot, rested);
	return best;
}

/* A pin whose tasks are all in other groups can do without a lease in the default one. */
static bool cqm_slot_pinned(struct cqm_slot *slot)
{
	return slot->monr->pins &&
	       (slot->group || !slot->next || slot->ran_at || READ_ONCE(slot->claim->ran));
}

/**
 * cqm_lease_lightest() - find the holder whose lease another slot could best have
 * @core:	the core
 * @slot:	the other slot
 * @below:	a limit on the holder's weight
 * @clean:	look only at clean leases, but also at those that are kept
 *
 * Only a pin takes from a slot that is kept for its rank, and none what a pin needs.
 *
 * Return: The holder, or NULL.
 */
struct cqm_slot *cqm_lease_lightest(struct cqm_core *core, struct cqm_slot *slot, u64 below,
				    bool clean)
{
	bool urgent = cqm_slot_pinned(slot) && !slot->held;
	struct cqm_slot *lightest = NULL;
	struct cqm_rmid *rmid;

	list_for_each_entry(rmid, &slot->pool->rmids, entry) {
		struct cqm_slot *holder = rmid->holder;
		u64 weight = !holder || holder->monr->pins ? U64_MAX - 1 : holder->weight;

		if (!holder || holder == slot || !holder->parent ||
		    (urgent ? cqm_slot_pinned(holder) : holder->monr->pins) ||
		    (holder->kept && !urgent && (holder->rank || !clean)))
			continue;
		if (clean && cqm_occupancy(core, rmid) > core->config.threshold / 2)
			continue;
		if (weight < below && cqm_lease_suits(core, rmid, slot)) {
			below = weight;
			lightest = holder;
		}
	}
	return lightest;
}

/* Start a new page for an RMID that no CPU carries: from now on it is for @slot's subtree. */
void cqm_lease_take(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *slot)
{
	struct cqm_claim *author;

	cqm_assert(!rmid->holder && rmid->pool == slot->pool);
	list_del_init(&rmid->resting);
	cqm_read_rmid(core, rmid);

	cqm_tally_unsettle(core, rmid);
	author = cqm_claim_get(core, slot->monr, rmid) ?: &rmid->root;
	for (unsigned int n = 0; author != rmid->author && n < core->config.nr_nodes; n++) {
		struct cqm_node *node = &rmid->nodes[n];

		node->inherited = node->unknown ? core->config.domain_size : node->occupancy;
		node->unpaid = node->inherited;
		node->rate = 0;
		if (cqm_lease_only_read(rmid))
			node->unpaid = 0;
	}
	rmid->author = author;
	rmid->group = slot->group;
	rmid->unexplained = 0;
}

/* Move a slot to @rmid, which may be NULL, and close the account of the one that it held. */
static void cqm_slot_move(struct cqm_core *core, struct cqm_slot *slot, struct cqm_rmid *rmid)
{
	struct cqm_rmid *old = slot->held;

	slot->held = rmid;
	slot->probe = NULL;
	slot->suspicion = 0;
	slot->waiting = false;
	slot->since = core->now;
	cqm_slot_point(core, slot);
	core->ops->sync(core, slot->pool->index);
	if (!old)
		return;

	cqm_read_if_used(core, old);
	old->holder = NULL;
	if (test_bit(old->id, core->leased)) {
		core->ops->notify(core, CQM_REVOKE, old);
		cqm_lease_rest(core, old);
	}
}

/* Give a slot a resting lease, or the root its group's own RMID, in the place of any other. */
void cqm_grant(struct cqm_core *core, struct cqm_slot *slot, struct cqm_rmid *rmid)
{
	cqm_assert(slot->monr->watchers);
	cqm_lease_take(core, rmid, slot);
	cqm_guess_new_turn(core, slot);
	rmid->holder = slot;
	if (test_bit(rmid->id, core->leased))
		core->ops->notify(core, CQM_GRANT, rmid);
	cqm_slot_move(core, slot, rmid);
}

/* Take away a slot's lease, if it has one. */
void cqm_revoke(struct cqm_core *core, struct cqm_slot *slot)
{
	if (!slot->held || slot->held->id == slot->group)
		return;

	slot->kept = false;
	if (slot->parent)
		cqm_slot_move(core, slot, NULL);
	else
		cqm_grant(core, slot, slot->pool->by_id[slot->group]);
}

/* What resctrl's limbo would look at. */
static u64 cqm_lease_largest(struct cqm_core *core, u32 id)
{
	u64 lines = 0;

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		for (unsigned int n = 0; pool->online && n < core->config.nr_nodes; n++) {
			struct cqm_node *node = &pool->by_id[id]->nodes[n];

			if (node->unknown)
				return core->config.domain_size;
			lines = max(lines, node->occupancy);
		}
	}
	return lines;
}

static void cqm_lease_end(struct cqm_core *core, u32 id)
{
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		struct cqm_rmid *rmid = pool->by_id[id];

		if (rmid->holder) {
			cqm_revoke(core, rmid->holder);
			pool->rebalance_at = 0;
		}
		cqm_assert(!list_empty(&rmid->resting));
		list_del_init(&rmid->resting);
	}

	__clear_bit(id, core->leased);
	core->nr_leased--;
	core->ops->release(core, id, cqm_lease_largest(core, id));
}

/* A clean lease is the cheapest, since resctrl can use it at once. U64_MAX is for a pin's. */
static u64 cqm_lease_cost(struct cqm_core *core, u32 id)
{
	u64 lines = cqm_lease_largest(core, id), cost = lines;

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		struct cqm_slot *holder = pool->by_id[id]->holder;

		if (holder && holder->monr->pins)
			return U64_MAX;
		if (holder)
			cost += 1 + holder->weight + holder->monr->watched_below * CQM_FEW_LINES;
	}
	return cost + (lines && lines >= core->config.threshold ? S64_MAX : 0);
}

static int cqm_cheaper_first(void *unused, const struct list_head *a, const struct list_head *b)
{
	return list_entry(a, struct cqm_rmid, by_cost)->cost >
	       list_entry(b, struct cqm_rmid, by_cost)->cost;
}

/* Give back the @nr cheapest leases, or as many as no pin holds. No hunt may be on. */
void cqm_leases_end(struct cqm_core *core, unsigned int nr)
{
	struct cqm_rmid *rmid, *next;
	LIST_HEAD(leases);
	u32 id;

	for_each_set_bit(id, core->leased, core->config.nr_rmids) {
		rmid = core->pools[0].by_id[id];
		rmid->cost = cqm_lease_cost(core, id);
		if (rmid->cost != U64_MAX)
			list_add(&rmid->by_cost, &leases);
	}

	list_sort(NULL, &leases, cqm_cheaper_first);
	list_for_each_entry_safe(rmid, next, &leases, by_cost) {
		if (!nr--)
			break;
		cqm_lease_end(core, rmid->id);
	}
}

/* Give back the leases that are clean and that no pool has a use for. */
void cqm_leases_tidy(struct cqm_core *core)
{
	u32 id;

	for_each_set_bit(id, core->leased, core->config.nr_rmids) {
		u64 lines = cqm_lease_largest(core, id);
		bool spare = !lines || lines < core->config.threshold;

		for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++)
			spare &= !pool->crowded && !list_empty(&pool->by_id[id]->resting);
		if (spare)
			cqm_lease_end(core, id);
	}
}
