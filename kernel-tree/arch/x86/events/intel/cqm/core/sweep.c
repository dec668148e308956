// SPDX-License-Identifier: GPL-2.0
/*
 * Reading the counters
 *
 * Each RMID is accounted for on its own, so any set of them can be read. One
 * that no CPU has carried and that tags no lines has nothing new to say.
 */

#include <linux/atomic.h>
#include <linux/bitops.h>

#include "internal.h"

/* Bytes a nanosecond that no L3 cache reaches. A wrap that needs more is a restart. */
#define CQM_MAX_SPEED	1536

/* At 200 GB/s, a 24-bit counter of 64 KiB units takes this long to wrap unseen. */
#define CQM_UNREAD_NS	(5 * CQM_SWEEP_NS)

struct cqm_batch {
	unsigned int		nr;
	struct cqm_reading	readings[CQM_BATCH];
};

/* Step A in core.h. */
static void cqm_claims_rearm(struct cqm_core *core, struct cqm_rmid *rmid)
{
	struct cqm_claim *claim;

	list_for_each_entry(claim, &rmid->claims, by_rmid)
		claim->active = READ_ONCE(claim->ran) && xchg(&claim->ran, false);

	if (rmid->id == rmid->group && core->unhooked)
		cqm_claim_mark(&rmid->root);
}

/* Step D. Returns how many claims have run. */
static unsigned int cqm_claims_active(struct cqm_core *core, struct cqm_rmid *rmid)
{
	struct cqm_claim *claim;
	unsigned int nr = 0;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		struct cqm_slot *slot = claim->slot;

		claim->active |= READ_ONCE(claim->ran);
		nr += claim->active;
		if (!claim->active || !slot)
			continue;

		slot->ran_at = core->now;
		if (!slot->held && !slot->waiting && slot->claim == claim) {
			slot->waiting = true;
			/* One that has just had a turn is in no hurry. */
			if (!slot->since || core->now - slot->since > CQM_SWEEP_NS)
				rmid->pool->rebalance_at = 0;
		}
	}
	return nr;
}

static void cqm_sample_traffic(struct cqm_core *core, struct cqm_sample *sample,
			       const struct cqm_reading *reading, enum cqm_event_id event)
{
	struct cqm_node *node = &sample->rmid->nodes[sample->node];
	bool first = node->counters[event].state == CQM_COUNTER_UNREAD;
	struct cqm_rmid *rmid = sample->rmid;
	u64 most = 0, units, bytes;

	if (reading->raw[event] < node->counters[event].prev)
		most = div64_u64((min(sample->elapsed, CQM_UNREAD_NS) + NSEC_PER_MSEC) *
				 CQM_MAX_SPEED, core->ops->to_bytes(core, 0, event, 1));
	sample->known[event] = cqm_counter_update(&node->counters[event], core->config.width, most,
						  reading->status[event], reading->raw[event],
						  sample->active, &units);

	/* Whatever the counter did then, it was not traffic that we know of. */
	if ((first && !sample->elapsed) || !(sample->active || node->occupancy || node->unknown)) {
		sample->known[event] = true;
		return;
	}

	bytes = core->ops->to_bytes(core, rmid->id, event, units);
	if (bytes)
		rmid->wrote_at = core->now;
	if (bytes && rmid->group != rmid->id && rmid->group != CQM_NO_GROUP)
		core->ops->lent(core, cqm_domain(core, rmid->pool, sample->node), rmid->group,
				event, bytes);

	if (sample->elapsed > CQM_UNREAD_NS || (rmid->pool->shaken && sample->active))
		sample->known[event] = false;
	if (sample->known[event])
		sample->bytes[event] = bytes;
}

/* Account for one RMID's readings, which are those of all its domains in order. */
static void cqm_account(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_reading *reading)
{
	u64 elapsed = rmid->read_at ? core->now - rmid->read_at : 0;
	unsigned int active = cqm_claims_active(core, rmid);
	u64 before = cqm_occupancy(core, rmid);

	cqm_guess_time(core, rmid, active, elapsed);
	for (unsigned int n = 0; n < core->config.nr_nodes; n++, reading++) {
		struct cqm_sample sample = {
			.rmid		= rmid,
			.node		= n,
			.active		= active,
			.elapsed	= elapsed,
			.known		= { true, true, true },
		};

		for (int event = 0; event < CQM_NR_EVENTS; event++) {
			if (!test_bit(event, &core->config.events))
				continue;
			if (core->blind)
				reading->status[event] = CQM_ERROR;

			if (event != CQM_OCCUPANCY)
				cqm_sample_traffic(core, &sample, reading, event);
			else if (reading->status[event] == CQM_OK)
				sample.bytes[event] = core->ops->to_bytes(core, rmid->id, event,
									  reading->raw[event]);
			else
				sample.known[event] = reading->status[event] == CQM_UNAVAILABLE &&
						      !active && !rmid->nodes[n].occupancy;
		}
		sample.has_fills = test_bit(CQM_TOTAL, &core->config.events) &&
				   sample.known[CQM_TOTAL] && !reading->partial;
		cqm_rmid_account(core, &sample);
	}

	rmid->read_at = core->now;
	cqm_rmid_prune(core, rmid);
	if (!list_empty(&rmid->resting) && before > core->config.threshold &&
	    cqm_occupancy(core, rmid) <= core->config.threshold)
		core->ops->notify(core, CQM_RECYCLE, rmid);
}

/*
 * An RMID that runs without a counter takes another's, which may take a third's
 * in its turn. If the hardware does not say so, and the new count has passed the
 * old, nothing shows it. So then no RMID that has run can be trusted.
 */
static bool cqm_pool_shaken(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_claim *claim;
	struct cqm_rmid *rmid;

	if (!core->config.silent)
		return false;

	list_for_each_entry(rmid, &pool->rmids, entry) {
		if (rmid->nodes[0].counters[CQM_TOTAL].state == CQM_COUNTER_GOOD)
			continue;

		list_for_each_entry(claim, &rmid->claims, by_rmid) {
			if (READ_ONCE(claim->ran))
				return true;
		}
	}
	return false;
}

static void cqm_batch_flush(struct cqm_core *core, struct cqm_pool *pool, struct cqm_batch *batch)
{
	if (!batch->nr)
		return;

	core->ops->read(core, pool->index, batch->readings, batch->nr);
	cqm_now(core);
	cqm_slots_adopt(core, pool);
	cqm_slots_rouse(pool, false);
	pool->shaken_late |= cqm_pool_shaken(core, pool);
	for (unsigned int i = 0; i < batch->nr; i += core->config.nr_nodes)
		cqm_account(core, pool->by_id[batch->readings[i].rmid], &batch->readings[i]);
	batch->nr = 0;
}

static bool cqm_rmid_empty(struct cqm_core *core, struct cqm_rmid *rmid)
{
	for (unsigned int n = 0; n < core->config.nr_nodes; n++) {
		if (rmid->nodes[n].occupancy || rmid->nodes[n].unknown)
			return false;
	}
	return rmid->read_at;
}

static bool cqm_rmid_quiet(struct cqm_core *core, struct cqm_rmid *rmid)
{
	enum cqm_counter_state state = rmid->nodes[0].counters[CQM_TOTAL].state;
	struct cqm_claim *claim;

	/* An idle RMID's counter can be reset, or taken away. That has to be seen. */
	if (core->blind || (core->config.nr_counters && rmid->holder && state == CQM_COUNTER_GOOD))
		return false;

	list_for_each_entry(claim, &rmid->claims, by_rmid) {
		if (claim->active)
			return false;
	}
	return cqm_rmid_empty(core, rmid) && state != CQM_COUNTER_LOST;
}

/* Read the RMIDs in @list, and empty it. */
static void cqm_read(struct cqm_core *core, struct cqm_pool *pool, struct list_head *list,
		     bool even_quiet)
{
	struct cqm_rmid *rmid, *next;
	struct cqm_batch batch;

	batch.nr = 0;
	cqm_now(core);
	if (pool->online && !list_empty(list)) {
		cqm_slots_adopt(core, pool);
		cqm_slots_rouse(pool, false);
		pool->shaken = pool->shaken_late || cqm_pool_shaken(core, pool);
		pool->shaken_late = false;
		if (pool->shaken) {
			list_for_each_entry(rmid, &pool->rmids, entry)
				list_move_tail(&rmid->batch, list);
		}

		list_for_each_entry(rmid, list, batch)
			cqm_claims_rearm(core, rmid);
		core->ops->mark(core, pool->index);
	}

	list_for_each_entry_safe(rmid, next, list, batch) {
		list_del_init(&rmid->batch);
		if (!pool->online)
			continue;

		if (!even_quiet && !pool->shaken && cqm_rmid_quiet(core, rmid)) {
			rmid->read_at = core->now;
			continue;
		}

		if (batch.nr + core->config.nr_nodes > CQM_BATCH)
			cqm_batch_flush(core, pool, &batch);
		for (unsigned int n = 0; n < core->config.nr_nodes; n++)
			batch.readings[batch.nr++] = (struct cqm_reading) { rmid->id, n };
	}
	cqm_batch_flush(core, pool, &batch);
}

void cqm_read_rmid(struct cqm_core *core, struct cqm_rmid *rmid)
{
	LIST_HEAD(list);

	list_add(&rmid->batch, &list);
	cqm_read(core, rmid->pool, &list, true);
}

/* The same, unless it has nothing new to say. */
void cqm_read_if_used(struct cqm_core *core, struct cqm_rmid *rmid)
{
	LIST_HEAD(list);

	list_add(&rmid->batch, &list);
	cqm_read(core, rmid->pool, &list, false);
}

/* Read just the RMIDs that can have borrowers. */
void cqm_read_lenders(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_rmid *rmid;
	LIST_HEAD(list);

	list_for_each_entry(rmid, &pool->rmids, entry) {
		if (rmid == pool->hunt.probes[0] || rmid == pool->hunt.probes[1] ||
		    (rmid->holder && rmid->holder->monr->watched_below))
			list_add_tail(&rmid->batch, &list);
	}
	cqm_read(core, pool, &list, false);
}

void cqm_read_pool(struct cqm_core *core, struct cqm_pool *pool)
{
	struct cqm_rmid *rmid, *next;
	LIST_HEAD(list);

	if (!pool->online)
		return;

	list_for_each_entry(rmid, &pool->rmids, entry)
		list_add_tail(&rmid->batch, &list);
	cqm_read(core, pool, &list, false);
	pool->read_at = core->now;
	cqm_prior_update(core, pool);

	list_for_each_entry_safe(rmid, next, &pool->rmids, entry) {
		if (rmid->id != rmid->group && !test_bit(rmid->id, core->leased) &&
		    cqm_rmid_empty(core, rmid))
			cqm_rmid_free(core, rmid);
	}
}

/**
 * cqm_sweep() - bring every figure up to date
 * @core:	the core
 */
void cqm_sweep(struct cqm_core *core)
{
	core->swept_at = cqm_now(core);
	core->swept_epoch = core->epoch;
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++)
		cqm_read_pool(core, pool);
}

/**
 * cqm_sweep_monr() - bring one monr's figures up to date, but for its prior
 * @core:	the core
 * @monr:	any monr but the root
 */
void cqm_sweep_monr(struct cqm_core *core, struct cqm_monr *monr)
{
	for (struct cqm_pool *pool = core->pools; pool < cqm_pools_end(core); pool++) {
		LIST_HEAD(list);

		cqm_slots_adopt(core, pool);
		cqm_monr_rmids(monr, pool, &list);
		cqm_read(core, pool, &list, false);
	}
}

/**
 * cqm_group_read() - read the RMIDs that have counted in the place of a group's
 * @core:	the core
 * @domain:	one domain
 * @group:	the group
 *
 * Their traffic goes to &cqm_ops.lent, as at any other reading.
 *
 * Return: Their occupancy.
 */
u64 cqm_group_read(struct cqm_core *core, unsigned int domain, u32 group)
{
	struct cqm_pool *pool = &core->pools[domain / core->config.nr_nodes];
	struct cqm_rmid *rmid;
	LIST_HEAD(list);
	u64 lines = 0;

	list_for_each_entry(rmid, &pool->rmids, entry) {
		if (rmid->group == group && rmid->id != group)
			list_add_tail(&rmid->batch, &list);
	}
	cqm_read(core, pool, &list, false);

	list_for_each_entry(rmid, &pool->rmids, entry) {
		if (rmid->group == group && rmid->id != group)
			lines += rmid->nodes[domain % core->config.nr_nodes].occupancy;
	}
	return lines;
}
