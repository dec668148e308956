// SPDX-License-Identifier: GPL-2.0
/*
 * The tree of monitored resources, and its slots
 *
 * Every slot points at the claim that its tasks are to run on, so the switch
 * path never climbs the tree. The walks here are loops: cgroups can nest deeply.
 */

#include <linux/atomic.h>
#include <linux/slab.h>

#include "internal.h"

/* In &cqm_slot.strayed: more than one. */
#define CQM_MANY_GROUPS	U32_MAX

/* A borrower that is moved in a pause of its load still has that pause to make up for. */
static u64 cqm_slot_paused_at(struct cqm_core *core, struct cqm_slot *slot)
{
	return slot->waiting && !READ_ONCE(slot->claim->ran) ? slot->claim->ran_at : core->now;
}

static void cqm_slot_point_one(struct cqm_core *core, struct cqm_slot *slot)
{
	struct cqm_monr *monr = slot->monr;
	struct cqm_claim *claim = NULL;

	slot->used = slot->held ?: slot->parent->used;
	if (monr->watchers) {
		claim = cqm_claim_get(core, monr, slot->probe ?: slot->used);
		if (claim && claim != slot->claim)
			claim->ran_at = cqm_slot_paused_at(core, slot);
		if (claim)
			claim->slot = slot;
		monr->broken |= !claim;
	}

	if (claim != slot->claim)
		cqm_slot_rouse(slot);

	/* The switch path must find the claim complete. */
	smp_store_release(&slot->claim, claim ?: slot->parent->claim);
}

/* The next monr below @top in pre-order, with or without the descendants of @monr. */
static struct cqm_monr *cqm_monr_next(struct cqm_monr *top, struct cqm_monr *monr, bool descend)
{
	if (descend && !list_empty(&monr->children))
		return list_first_entry(&monr->children, struct cqm_monr, sibling);

	for (; monr != top; monr = monr->parent) {
		if (!list_is_last(&monr->sibling, &monr->parent->children))
			return list_next_entry(monr, sibling);
	}
	return NULL;
}

/* Follow a change to @slot, in it and in those that borrow through it. CPUs then need a sync. */
void cqm_slot_point(struct cqm_core *core, struct cqm_slot *slot)
{
	struct cqm_monr *monr = slot->monr;
	bool descend = true;

	cqm_slot_point_one(core, slot);
	while ((monr = cqm_monr_next(slot->monr, monr, descend))) {
		struct cqm_slot *below = cqm_slot_find(monr, slot->pool, slot->group);

		descend = below && (!below->held || monr->broken);
		if (descend)
			cqm_slot_point_one(core, below);
	}
}

static void cqm_slot_init(struct cqm_slot *slot, struct cqm_monr *monr, struct cqm_pool *pool,
			  struct cqm_slot *parent)
{
	slot->monr = monr;
	slot->pool = pool;
	slot->parent = parent;
	slot->heat_at = pool->read_at;
	INIT_LIST_HEAD(&slot->claims);
	list_add_tail(&slot->entry, &pool->slots);
	list_add_tail(&slot->awake, &pool->awake);
}

static size_t cqm_rates_size(struct cqm_core *core)
{
	return core->config.nr_nodes * CQM_NR_COUNTERS * sizeof(struct cqm_rate);
}

static struct cqm_slot *cqm_slot_create(struct cqm_core *core, struct cqm_monr *monr,
					struct cqm_pool *pool, u32 group)
{
	struct cqm_slot *slot = core->ops->alloc(core, sizeof(*slot) + cqm_rates_size(core));
	struct cqm_slot **link = &pool->groups[group], *parent = NULL;

	if (!slot)
		return NULL;

	if (monr->parent) {
		link = &monr->slots[pool->index].next;
		parent = cqm_slot_find(monr->parent, pool, group);
	} else {
		slot->held = pool->by_id[group];
	}
	slot->group = group;
	slot->rates = (void *)(slot + 1);
	cqm_slot_init(slot, monr, pool, parent);
	cqm_slot_point_one(core, slot);

	slot->next = *link;
	/* The switch path must find the slot complete. */
	smp_store_release(link, slot);
	pool->rebalance_at = 0;
	return slot;
}

/* Get a slot in a group, and those above it. CPUs then need a sync. */
struct cqm_slot *cqm_slot_get(struct cqm_core *core, struct cqm_monr *monr,
			      struct cqm_pool *pool, u32 group)
{
	struct cqm_slot *slot;

	while (!(slot = cqm_slot_find(monr, pool, group))) {
		struct cqm_monr *top = monr;

		while (top->parent && !cqm_slot_find(top->parent, pool, group))
			top = top->parent;
		if (!cqm_slot_create(core, top, pool, group))
			return NULL;
	}
	return slot;
}

static void cqm_slot_unlink(struct cqm_slot *slot)
{
	struct cqm_slot *first = &slot->monr->slots[slot->pool->index], *before = first;
	struct cqm_claim *claim;

	if (slot->parent) {
		while (before->next != slot)
			before = before->next;
		WRITE_ONCE(before->next, slot->next);
	} else {
		WRITE_ONCE(slot->pool->groups[slot->group], NULL);
	}

	list_for_each_entry(claim, &first->claims, by_monr) {
		if (claim->slot == slot)
			claim->slot = NULL;
	}
	cqm_slot_rouse(slot);
	list_del(&slot->awake);
	list_del(&slot->entry);
	kvfree_rcu(slot, rcu);
}

/* A group has gone. Its slots hold no leases any more. */
void cqm_slots_remove(struct cqm_core *core, struct cqm_pool *pool, u32 group)
{
	struct cqm_slot *slot, *next;
	struct cqm_rmid *rmid;

	list_for_each_entry(rmid, &pool->rmids, entry) {
		if (rmid->root.slot == pool->groups[group])
			rmid->root.slot = NULL;
		if (rmid->group == group)
			rmid->group = CQM_NO_GROUP;
	}

	list_for_each_entry_safe_reverse(slot, next, &pool->slots, entry) {
		if (slot->group == group)
			cqm_slot_unlink(slot);
	}
	core->ops->sync(core, pool->index);
}

/* The switch path cannot allocate a slot, so it leaves a note for cqm_slots_adopt(). */
struct cqm_claim *cqm_choose_in_group(struct cqm_core *core, struct cqm_monr *monr,
				      unsigned int index, u32 group)
{
	struct cqm_pool *pool = &core->pools[index];
	struct cqm_slot *slot = cqm_slot_find(monr, pool, group);
	struct cqm_claim *claim;
	u32 noted = 0;

	if (likely(slot)) {
		claim = READ_ONCE(slot->claim);
		cqm_claim_mark(claim);
		return claim;
	}

	slot = &monr->slots[index];
	if (!try_cmpxchg(&slot->strayed, &noted, group) && noted != group)
		xchg(&slot->strayed, CQM_MANY_GROUPS);
	WRITE_ONCE(pool->strayed, true);
	return NULL;
}

static void cqm_slot_adopt(struct cqm_core *core, struct cqm_monr *monr, struct cqm_pool *pool,
			   u32 group)
{
	struct cqm_claim *claim = NULL;
	struct cqm_slot *slot;

	if (!pool->groups[group])
		return;

	slot = cqm_slot_get(core, monr, pool, group);
	if (slot) {
		/* It ran on the group's own RMID, whatever it is to borrow from now on. */
		claim = cqm_claim_get(core, slot->claim->monr, pool->by_id[group]);
	}
	if (claim) {
		cqm_claim_mark(claim);
		return;
	}

	cqm_claim_mark(&pool->by_id[group]->root);
	for (; monr->parent; monr = monr->parent)
		monr->broken = true;
}

/* Give slots and claims to the monrs that have run in a group without them. */
void cqm_slots_adopt(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_slot *slot;

	if (!READ_ONCE(pool->strayed) || !xchg(&pool->strayed, false))
		return;

	list_for_each_entry(slot, &pool->slots, entry) {
		u32 group = READ_ONCE(slot->strayed) ? xchg(&slot->strayed, 0) : 0;

		if (group == CQM_MANY_GROUPS) {
			for (group = 1; group < core->config.nr_rmids; group++)
				cqm_slot_adopt(core, slot->monr, pool, group);
		} else if (group) {
			cqm_slot_adopt(core, slot->monr, pool, group);
		}
	}
	core->ops->sync(core, pool->index);
}

/**
 * cqm_monr_create() - add a monr, which is not watched yet
 * @core:	the core
 * @parent:	its parent
 *
 * Return: The monr with one reference, or NULL.
 */
struct cqm_monr *cqm_monr_create(struct cqm_core *core, struct cqm_monr *parent)
{
	unsigned int nr_pools = core->config.nr_pools;
	size_t size = struct_size_t(struct cqm_monr, slots, nr_pools);
	size_t tallies = nr_pools * core->config.nr_nodes * sizeof(struct cqm_tally);
	struct cqm_monr *monr;

	monr = core->ops->alloc(core, size + tallies + nr_pools * cqm_rates_size(core));
	if (!monr)
		return NULL;

	monr->refs = 1;
	monr->tallies = (void *)monr + size;
	INIT_LIST_HEAD(&monr->children);
	INIT_LIST_HEAD(&monr->closed);
	if (parent) {
		monr->parent = cqm_monr_get(parent);
		monr->depth = parent->depth + 1;
		list_add_tail(&monr->sibling, &parent->children);
	}

	for (unsigned int p = 0; p < nr_pools; p++) {
		monr->slots[p].rates = (void *)monr + size + tallies + p * cqm_rates_size(core);
		cqm_slot_init(&monr->slots[p], monr, &core->pools[p],
			      parent ? &parent->slots[p] : NULL);
		if (parent)
			cqm_slot_point_one(core, &monr->slots[p]);
	}
	return monr;
}

/* Does it have a dirty lease, which it would get back if it were watched again? */
static bool cqm_monr_lingers(struct cqm_core *core, struct cqm_monr *monr)
{
	struct cqm_claim *claim;

	for (unsigned int p = 0; p < core->config.nr_pools; p++) {
		list_for_each_entry(claim, &monr->slots[p].claims, by_monr) {
			if (claim == claim->rmid->author && test_bit(claim->id, core->leased) &&
			    cqm_sum_nodes(core, claim->lines))
				return core->ops->alive(core, monr);
		}
	}
	return false;
}

static void cqm_monr_free(struct cqm_core *core, struct cqm_monr *monr)
{
	cqm_assert(!monr->watchers && !monr->pins && list_empty(&monr->children));
	core->ops->forget(core, monr);

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		struct cqm_slot *slot = &monr->slots[pool->index];

		cqm_slots_adopt(core, pool);
		while (slot->next)
			cqm_slot_unlink(slot->next);
		cqm_claims_fold(core, monr, pool);
		list_del(&slot->awake);
		list_del(&slot->entry);
	}

	list_del(&monr->sibling);
	list_del(&monr->closed);
	kvfree_rcu(monr, rcu);
}

static void __cqm_monr_put(struct cqm_core *core, struct cqm_monr *monr, bool all)
{
	while (!--monr->refs) {
		struct cqm_monr *parent = monr->parent;

		if (!all && cqm_monr_lingers(core, monr)) {
			list_move(&monr->closed, &core->closed);
			return;
		}
		cqm_monr_free(core, monr);
		monr = parent;
	}
}

/**
 * cqm_monr_put() - drop a reference
 * @core:	the core
 * @monr:	any monr
 *
 * A monr can outlive its last reference, until &cqm_ops.forget says otherwise.
 */
void cqm_monr_put(struct cqm_core *core, struct cqm_monr *monr)
{
	__cqm_monr_put(core, monr, false);
}

/* Free the monrs that have no reason left to linger, or with @all, whatever their reason. */
void cqm_monrs_tidy(struct cqm_core *core, bool all)
{
	struct cqm_monr *monr;
	LIST_HEAD(closed);

	list_splice_init(&core->closed, &closed);
	while ((monr = list_first_entry_or_null(&closed, struct cqm_monr, closed))) {
		list_del_init(&monr->closed);
		__cqm_monr_put(core, cqm_monr_get(monr), all);
	}
}

/**
 * cqm_monr_drained() - say whether a monr's figures can change no more
 * @core:	the core
 * @monr:	a monr that is not watched
 *
 * Return: true if it has no children, no lines, and no traffic that is unread.
 */
bool cqm_monr_drained(struct cqm_core *core, struct cqm_monr *monr)
{
	struct cqm_claim *claim;

	for (unsigned int p = 0; p < core->config.nr_pools; p++) {
		list_for_each_entry(claim, &monr->slots[p].claims, by_monr) {
			if (READ_ONCE(claim->ran) || cqm_sum_nodes(core, claim->lines))
				return false;
		}
	}

	for (unsigned int d = 0; d < core->config.nr_pools * core->config.nr_nodes; d++) {
		if (monr->tallies[d].figures[CQM_OCCUPANCY].prior &&
		    core->pools[d / core->config.nr_nodes].online)
			return false;
	}
	return list_empty(&monr->children);
}

/* Collect in @list, through &cqm_rmid.batch, the RMIDs that @top's subtree has claims on. */
void cqm_monr_rmids(struct cqm_monr *top, struct cqm_pool *pool, struct list_head *list)
{
	struct cqm_claim *claim;

	for (struct cqm_monr *monr = top; monr; monr = cqm_monr_next(top, monr, true)) {
		list_for_each_entry(claim, &monr->slots[pool->index].claims, by_monr)
			list_move_tail(&claim->rmid->batch, list);
	}
}
