// SPDX-License-Identifier: GPL-2.0
/*
 * The core's lifetime, and the changes that its caller can ask for
 */

#include <linux/bitmap.h>
#include <linux/slab.h>

#include "internal.h"

/* Work that is not urgent waits this long, so that a run of opens shares it. */
#define CQM_SOON_NS	(20 * NSEC_PER_MSEC)

/* Pins leave two leases, the least that lets the rest take turns. */
#define CQM_UNPINNED	2

static int cqm_pool_init(struct cqm_core *core, struct cqm_pool *pool)
{
	unsigned int nr = core->config.nr_rmids;
	struct cqm_slot *root = &core->root->slots[pool->index];

	pool->groups = core->ops->alloc(core, nr * sizeof(*pool->groups));
	pool->by_id = core->ops->alloc(core, nr * sizeof(*pool->by_id));
	if (!pool->groups || !pool->by_id)
		return -ENOMEM;

	root->held = cqm_rmid_get(core, pool, 0);
	if (!root->held)
		return -ENOMEM;

	root->held->group = 0;
	root->held->holder = root;
	pool->groups[0] = root;
	cqm_slot_point(core, root);
	return 0;
}

/**
 * cqm_core_init() - set up a core whose pools are all offline
 * @core:	the core
 * @ops:	its machine
 * @config:	what that is like
 *
 * Return: 0 or -ENOMEM.
 */
int cqm_core_init(struct cqm_core *core, const struct cqm_ops *ops,
		  const struct cqm_config *config)
{
	*core = (struct cqm_core) { .ops = ops, .config = *config, .nr_groups = 1 };
	INIT_LIST_HEAD(&core->closed);
	core->started_at = cqm_now(core);
	core->swept_at = core->now;

	core->pools = ops->alloc(core, config->nr_pools * sizeof(*core->pools));
	if (!core->pools)
		return -ENOMEM;

	for (unsigned int p = 0; p < config->nr_pools; p++) {
		struct cqm_pool *pool = &core->pools[p];

		pool->index = p;
		pool->rebalance_at = U64_MAX;
		INIT_LIST_HEAD(&pool->rmids);
		INIT_LIST_HEAD(&pool->resting);
		INIT_LIST_HEAD(&pool->unsettled);
		INIT_LIST_HEAD(&pool->slots);
		INIT_LIST_HEAD(&pool->awake);
		INIT_LIST_HEAD(&pool->dormant);
	}

	core->leased = ops->alloc(core, bitmap_size(config->nr_rmids));
	core->root = cqm_monr_create(core, NULL);
	if (!core->leased || !core->root)
		goto fail;

	core->root->watchers = 1;
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (cqm_pool_init(core, pool))
			goto fail;
	}
	return 0;

fail:
	cqm_core_exit(core);
	return -ENOMEM;
}

/**
 * cqm_core_exit() - give back all leases, and free everything
 * @core:	a core in which nothing is watched, and that no CPU chooses from
 */
void cqm_core_exit(struct cqm_core *core)
{
	if (core->nr_leased)
		cqm_recall(core, UINT_MAX);
	cqm_monrs_tidy(core, true);
	cqm_assert(!core->nr_leased && (!core->root || core->root->refs == 1));

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		struct cqm_rmid *rmid, *next;

		list_for_each_entry_safe(rmid, next, &pool->rmids, entry)
			cqm_rmid_free(core, rmid);
		for (u32 group = 1; pool->groups && group < core->config.nr_rmids; group++)
			kvfree(pool->groups[group]);
		kvfree(pool->groups);
		kvfree(pool->by_id);
	}
	kvfree(core->root);
	kvfree(core->leased);
	kvfree(core->pools);
}

/**
 * cqm_pool_set_online() - follow an L3 cache's first CPU coming, or its last going
 * @core:	the core
 * @index:	the pool, which can still or already be read
 * @online:	which of the two
 */
void cqm_pool_set_online(struct cqm_core *core, unsigned int index, bool online)
{
	struct cqm_pool *pool = &core->pools[index];
	struct cqm_rmid *rmid;

	if (!online) {
		cqm_hunt_stop(core, pool);
		/* No rebalance will take these leases back. */
		for (u32 group = 0; group < core->config.nr_rmids; group++) {
			if (pool->groups[group])
				cqm_revoke(core, pool->groups[group]);
		}
		cqm_read_pool(core, pool);
		pool->online = false;
		pool->crowded = false;
		return;
	}

	list_for_each_entry(rmid, &pool->rmids, entry) {
		rmid->read_at = 0;
		for (unsigned int n = 0; n < core->config.nr_nodes; n++)
			memset(rmid->nodes[n].counters, 0, sizeof(rmid->nodes[n].counters));
	}
	pool->online = true;
	cqm_read_pool(core, pool);
	cqm_rebalance(core, pool);
}

/**
 * cqm_set_blind() - start or end a time in which no reading can be trusted
 * @core:	the core
 * @blind:	which of the two
 */
void cqm_set_blind(struct cqm_core *core, bool blind)
{
	cqm_sweep(core);
	core->blind = blind;
	if (!blind)
		cqm_sweep(core);
}

/**
 * cqm_recall() - give back leases that no pin holds, cheapest first
 * @core:	the core
 * @nr:		how many, at most
 */
void cqm_recall(struct cqm_core *core, unsigned int nr)
{
	if (!nr || !core->nr_leased)
		return;

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++)
		cqm_hunt_stop(core, pool);
	cqm_sweep(core);
	cqm_leases_end(core, nr);
}

static void cqm_trim(struct cqm_core *core)
{
	cqm_recall(core, cqm_less(core->nr_leased, cqm_capacity(core)));
}

static void cqm_group_remove(struct cqm_core *core, struct cqm_pool *pool, u32 group)
{
	struct cqm_slot *slot;

	cqm_hunt_stop(core, pool);
	cqm_slots_adopt(core, pool);
	list_for_each_entry_reverse(slot, &pool->slots, entry) {
		if (slot->group == group)
			cqm_revoke(core, slot);
	}
	cqm_read_rmid(core, pool->by_id[group]);
	pool->by_id[group]->holder = NULL;
	cqm_slots_remove(core, pool, group);
	pool->rebalance_at = 0;
}

static int cqm_group_add(struct cqm_core *core, struct cqm_pool *pool, u32 group)
{
	struct cqm_rmid *rmid = pool->by_id[group];
	struct cqm_slot *slot = cqm_slot_get(core, core->root, pool, group);

	if (!slot)
		return -ENOMEM;

	cqm_lease_take(core, rmid, slot);
	rmid->holder = slot;
	if (core->unhooked)
		cqm_claim_mark(&rmid->root);
	return 0;
}

/**
 * cqm_group_set() - follow an RMID that resctrl uses, or did
 * @core:	the core
 * @group:	the RMID, which is neither 0 nor leased
 * @exists:	whether it is a group's now
 *
 * Return: 0, or -ENOMEM if figures can no longer be complete.
 */
int cqm_group_set(struct cqm_core *core, u32 group, bool exists)
{
	bool existed = core->pools[0].groups[group];
	int ret = 0;

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (!cqm_rmid_get(core, pool, group))
			ret = -ENOMEM;
		else if (exists && !pool->groups[group])
			ret = cqm_group_add(core, pool, group) ?: ret;
		else if (!exists && pool->groups[group])
			cqm_group_remove(core, pool, group);
	}

	core->nr_groups += !!core->pools[0].groups[group] - existed;
	cqm_trim(core);
	return ret;
}

static void cqm_rebalance_all(struct cqm_core *core)
{
	cqm_now(core);
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (pool->online)
			cqm_rebalance(core, pool);
	}
}

/**
 * cqm_set_limit() - change the limit on leases, with effect at once
 * @core:	the core
 * @limit:	the new limit
 *
 * Return: 0, or -EBUSY if pins need more.
 */
int cqm_set_limit(struct cqm_core *core, unsigned int limit)
{
	if (core->nr_pinned && core->nr_pinned + CQM_UNPINNED > limit)
		return -EBUSY;

	core->config.limit = limit;
	cqm_trim(core);
	cqm_rebalance_all(core);
	return 0;
}

/**
 * cqm_set_period() - change the length of a turn
 * @core:	the core
 * @period:	the new length
 */
void cqm_set_period(struct cqm_core *core, u64 period)
{
	core->config.period = period;
	cqm_rebalance_all(core);
}

/**
 * cqm_monr_expect() - prepare for tasks of a monr that are in a group
 * @core:	the core
 * @monr:	the lowest monr that contains them
 * @group:	the group
 *
 * They would be found when they run, but only after they had borrowed.
 */
void cqm_monr_expect(struct cqm_core *core, struct cqm_monr *monr, u32 group)
{
	cqm_now(core);
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		struct cqm_slot *slot;

		if (!pool->groups[group] || cqm_slot_find(monr, pool, group))
			continue;

		cqm_slots_adopt(core, pool);
		slot = cqm_slot_get(core, monr, pool, group);
		while (slot && !slot->monr->watchers)
			slot = slot->parent;
		if (slot)
			cqm_admit(core, slot, false);
		core->ops->sync(core, pool->index);
	}
}

/**
 * cqm_sync() - follow tasks that the caller has moved between monrs
 * @core:	the core
 */
void cqm_sync(struct cqm_core *core)
{
	for (unsigned int p = 0; p < core->config.nr_pools; p++)
		core->ops->sync(core, p);
}

/**
 * cqm_watch() - start to tell a monr's tasks from those of its parent
 * @core:	the core
 * @monr:	any monr, which may be watched already
 * @has_run:	its tasks may have lines in the cache
 */
void cqm_watch(struct cqm_core *core, struct cqm_monr *monr, bool has_run)
{
	if (monr->watchers++)
		return;

	/* A claim that is made later has no old lines. */
	cqm_now(core);
	for (unsigned int p = 0; has_run && p < core->config.nr_pools; p++)
		cqm_slots_adopt(core, &core->pools[p]);

	for (struct cqm_monr *above = monr->parent; above; above = above->parent) {
		above->watched_below++;
		for (unsigned int p = 0; p < core->config.nr_pools; p++) {
			for (struct cqm_slot *slot = &above->slots[p]; slot; slot = slot->next) {
				cqm_slot_rouse(slot);
				if (!has_run)
					continue;

				/* Once for a run of opens. */
				slot->renew_at = core->now + 5 * CQM_SOON_NS;
				slot->renewals = 0;
			}
		}
	}
	if (has_run)
		cqm_prior_start(core, monr);

	for (unsigned int p = 0; p < core->config.nr_pools; p++) {
		bool borrows = false;

		for (struct cqm_slot *slot = &monr->slots[p]; slot; slot = slot->next) {
			cqm_admit(core, slot, has_run);
			if (!slot->held) {
				cqm_slot_point(core, slot);
				borrows = true;
			}
		}
		if (borrows)
			core->ops->sync(core, p);
	}
}

/**
 * cqm_unwatch() - undo cqm_watch()
 * @core:	the core
 * @monr:	the monr
 *
 * Its leases are handed on at the next rebalance, so a close costs nobody else.
 */
void cqm_unwatch(struct cqm_core *core, struct cqm_monr *monr)
{
	struct cqm_pool *pool;

	cqm_now(core);
	for (pool = core->pools; monr->watchers == 1 && pool < cqm_pools_end(core); pool++) {
		if (pool->hunt.lender && pool->hunt.lender->monr == monr)
			cqm_hunt_stop(core, pool);
	}

	if (--monr->watchers)
		return;

	for (pool = core->pools; pool < cqm_pools_end(core); pool++) {
		for (struct cqm_slot *slot = &monr->slots[pool->index]; slot; slot = slot->next) {
			cqm_revoke(core, slot);
			slot->probe = NULL;
			slot->suspicion = 0;
			slot->waiting = false;
			cqm_slot_point(core, slot);
		}
		core->ops->sync(core, pool->index);
	}

	while ((monr = monr->parent))
		monr->watched_below--;
}

/**
 * cqm_pins_left() - count the monrs that could still be pinned
 * @core:	the core
 *
 * Return: The number.
 */
unsigned int cqm_pins_left(struct cqm_core *core)
{
	return cqm_less(cqm_capacity(core), core->nr_pinned + CQM_UNPINNED);
}

/**
 * cqm_pin() - have a monr hold leases whenever it is watched
 * @core:	the core
 * @monr:	any monr
 *
 * Return: 0, or -ENOSPC if that would leave too few for the others.
 */
int cqm_pin(struct cqm_core *core, struct cqm_monr *monr)
{
	/* The root is always exact. */
	if (!monr->parent)
		return 0;
	if (!monr->pins && !cqm_pins_left(core))
		return -ENOSPC;
	if (monr->pins++)
		return 0;

	core->nr_pinned++;
	cqm_now(core);
	for (unsigned int p = 0; monr->watchers && p < core->config.nr_pools; p++) {
		for (struct cqm_slot *slot = &monr->slots[p]; slot; slot = slot->next)
			cqm_admit(core, slot, true);
	}
	return 0;
}

/**
 * cqm_unpin() - undo cqm_pin()
 * @core:	the core
 * @monr:	the monr
 */
void cqm_unpin(struct cqm_core *core, struct cqm_monr *monr)
{
	if (monr->parent && !--monr->pins)
		core->nr_pinned--;
}

/**
 * cqm_tick() - do what is due
 * @core:	the core
 */
void cqm_tick(struct cqm_core *core)
{
	bool tidy = cqm_now(core) - core->tidied_at >= CQM_SWEEP_NS || !core->root->watched_below;

	if (core->now - core->swept_at >= CQM_SWEEP_NS || core->swept_epoch != core->epoch ||
	    !core->root->watched_below)
		cqm_sweep(core);
	if (tidy)
		cqm_trim(core);

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (!pool->online)
			continue;

		if (READ_ONCE(pool->strayed))
			cqm_read_lenders(core, pool);
		if (core->now >= cqm_hunt_next(core, pool))
			cqm_hunt_look(core, pool);
		if (tidy || core->now >= pool->rebalance_at)
			cqm_rebalance(core, pool);
		if (tidy && pool->crowded)
			cqm_slots_lull(core, pool);
	}

	if (tidy) {
		cqm_leases_tidy(core);
		cqm_monrs_tidy(core, false);
		core->tidied_at = core->swept_at;
	}
}

/**
 * cqm_next_tick() - say when cqm_tick() is next due
 * @core:	the core
 *
 * Return: The time, which any other call can bring forward.
 */
u64 cqm_next_tick(struct cqm_core *core)
{
	u64 next = core->swept_at + CQM_SWEEP_NS, soon = core->now + CQM_SOON_NS;

	if (core->swept_epoch != core->epoch)
		next = min(next, soon);

	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		if (pool->online)
			next = min3(next, pool->rebalance_at ?: soon, cqm_hunt_next(core, pool));
	}
	return next;
}
