// SPDX-License-Identifier: GPL-2.0
/*
 * Reading RMIDs, and counting their traffic for the monrs that made it
 */

#include <linux/bitmap.h>

#include "core.h"

static void cqm_take_occupancy(struct cqm_core *core, struct cqm_rmid *rmid,
			       const struct cqm_reading *reading)
{
	switch (reading->status[CQM_OCCUPANCY]) {
	case CQM_OK:
		rmid->unknown = false;
		rmid->occupancy = core->ops->to_bytes(core, rmid->id, CQM_OCCUPANCY,
						      reading->raw[CQM_OCCUPANCY]);
		break;
	case CQM_UNAVAILABLE:
		/* No data is the truth about an RMID that has tagged nothing. */
		rmid->unknown = rmid->occupancy || cqm_rmid_used(core, rmid);
		break;
	default:
		rmid->unknown = true;
	}
}

static void cqm_take_baseline(struct cqm_core *core, struct cqm_rmid *rmid,
			      const struct cqm_reading *reading, enum cqm_event_id event)
{
	u64 units;

	rmid->counter[event] = (struct cqm_counter) {};
	cqm_counter_update(&rmid->counter[event], core->config.width, reading->status[event],
			   reading->raw[event], false, &units);
}

static void cqm_take_traffic(struct cqm_core *core, struct cqm_rmid *rmid,
			     const struct cqm_reading *reading, enum cqm_event_id event, bool late)
{
	u64 ran_gen = READ_ONCE(*cqm_tree_ran(&core->tree, rmid->domain, rmid->id));
	struct cqm_monr *monr = rmid->holder ?: rmid->owner;
	bool ran = ran_gen >= core->period_gen;
	u64 units, bytes;

	if (!cqm_counter_update(&rmid->counter[event], core->config.width, reading->status[event],
				reading->raw[event], ran, &units) || (ran && late))
		cqm_tally_miss(&core->tree, monr, event);
	if (!units)
		return;

	bytes = core->ops->to_bytes(core, rmid->id, event, units);
	cqm_tally_add(&core->tree, monr, rmid->domain, event, bytes);
	if (rmid->state != CQM_RMID_FOREIGN)
		core->pools[rmid->domain].leased_bytes[event] += bytes;
}

/* Read the first @nr RMIDs named in &cqm_core.readings. */
static void cqm_read_batch(struct cqm_core *core, unsigned int domain, unsigned int nr,
			   bool baseline)
{
	bool late;

	if (!nr || !core->pools[domain].online)
		return;

	core->ops->read(core, domain, core->readings, nr);
	late = core->ops->clock(core) - core->tree.now > CQM_LATE_NS;

	for (unsigned int i = 0; i < nr; i++) {
		const struct cqm_reading *reading = &core->readings[i];
		struct cqm_rmid *rmid = cqm_rmid(core, domain, reading->rmid);
		unsigned int event;

		for_each_set_bit(event, &core->config.events, CQM_NR_COUNTERS) {
			if (baseline)
				cqm_take_baseline(core, rmid, reading, event);
			else
				cqm_take_traffic(core, rmid, reading, event, late);
		}
		if (test_bit(CQM_OCCUPANCY, &core->config.events))
			cqm_take_occupancy(core, rmid, reading);

		/* A holder that has filled a dirty RMID cannot tell its own lines. */
		if (rmid->holder && cqm_rmid_used(core, rmid))
			cqm_tally_taint(&core->tree, rmid->holder, rmid->owner, domain);
	}
}

/* Skip to a leased RMID, unless @all are of interest. */
static u32 cqm_next_id(const struct cqm_core *core, u32 id, bool all)
{
	return all ? id : find_next_bit(core->leased, core->config.nr_rmids, id);
}

/* Read the RMIDs of @domain whose states are in the bit mask @states. */
static void cqm_read_states(struct cqm_core *core, unsigned int domain, unsigned long states,
			    bool baseline)
{
	bool all = states & BIT(CQM_RMID_FOREIGN);
	unsigned int nr_rmids = core->config.nr_rmids;
	unsigned int nr = 0;

	for (u32 id = 0; (id = cqm_next_id(core, id, all)) < nr_rmids; id++) {
		if (!(states & BIT(cqm_rmid(core, domain, id)->state)))
			continue;

		core->readings[nr++].rmid = id;
		if (nr == CQM_READ_BATCH) {
			cqm_read_batch(core, domain, nr, baseline);
			nr = 0;
		}
	}
	cqm_read_batch(core, domain, nr, baseline);
}

/* The system is the sum of all RMIDs, whoever uses them. */
static bool cqm_foreign_polled(const struct cqm_core *core)
{
	return !list_empty(&core->tree.root->links);
}

/* Bring up to date a foreign RMID that is about to be leased. */
void cqm_read_one(struct cqm_core *core, struct cqm_rmid *rmid)
{
	core->readings[0].rmid = rmid->id;
	cqm_read_batch(core, rmid->domain, 1, !cqm_foreign_polled(core));
}

/* Take the last readings for holders that are losing their RMIDs. */
void cqm_read_leaving(struct cqm_core *core)
{
	for (unsigned int d = 0; d < core->config.nr_domains; d++)
		cqm_read_states(core, d, BIT(CQM_RMID_LEAVING), false);
}

/* Take a period's readings in @domain, and count the occupancy. */
void cqm_read_polled(struct cqm_core *core, unsigned int domain)
{
	bool all = cqm_foreign_polled(core);
	unsigned int nr_rmids = core->config.nr_rmids;

	cqm_read_states(core, domain, all ? ~0UL : ~BIT(CQM_RMID_FOREIGN), false);

	for (u32 id = 0; (id = cqm_next_id(core, id, all)) < nr_rmids; id++) {
		struct cqm_rmid *rmid = cqm_rmid(core, domain, id);

		if (rmid->unknown)
			cqm_tally_miss(&core->tree, rmid->owner, CQM_OCCUPANCY);
		cqm_tally_add(&core->tree, rmid->owner, domain, CQM_OCCUPANCY, rmid->occupancy);
	}
}

/* Start afresh with counters that have not been followed. */
void cqm_read_baselines(struct cqm_core *core, unsigned int domain, bool leased_too)
{
	cqm_read_states(core, domain, leased_too ? ~0UL : BIT(CQM_RMID_FOREIGN), true);
}

/* Bring &cqm_pool.leased_bytes up to date, without ending the period. */
void cqm_read_leased(struct cqm_core *core, unsigned int domain)
{
	cqm_read_states(core, domain, ~BIT(CQM_RMID_FOREIGN), false);
}
