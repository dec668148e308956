/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the core's files share. Each calls only those that are listed above it.
 */
#ifndef _INTEL_CQM_INTERNAL_H
#define _INTEL_CQM_INTERNAL_H

#include <kunit/test-bug.h>
#include <linux/bug.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/time64.h>

#include "core.h"

/*
 * So few lines that their write-backs may be charged to the wrong monr. It is
 * about what resctrl lets an RMID keep, and two of Intel's largest units.
 */
#define CQM_FEW_LINES	SZ_256K

/* With fewer leases than this, none can be spared for hunts or renewals. */
#define CQM_ROOMY	8

/* Intel promises that its narrowest counter does not wrap in this time. */
#define CQM_SWEEP_NS	NSEC_PER_SEC

/* Lenders are looked at this often, which is also the usual period of a CPU quota. */
#define CQM_LOOK_NS	(100 * NSEC_PER_MSEC)

/* A step of a hunt lasts a few time slices. */
#define CQM_STEP_NS	(20 * NSEC_PER_MSEC)

#define cqm_assert(cond)						\
do {									\
	if (WARN_ON_ONCE(!(cond)))					\
		kunit_fail_current_test("%s", #cond);			\
} while (0)

static inline u64 cqm_less(u64 a, u64 b)
{
	return a - min(a, b);
}

static inline u64 cqm_rate(u64 bytes, u64 ns)
{
	return mul_u64_u64_div_u64(bytes, NSEC_PER_SEC, max(ns, 1));
}

static inline u64 cqm_bytes(u64 rate, u64 ns)
{
	return mul_u64_u64_div_u64(rate, ns, NSEC_PER_SEC);
}

static inline u64 cqm_now(struct cqm_core *core)
{
	core->now = core->ops->clock(core);
	return core->now;
}

static inline struct cqm_pool *cqm_pools_end(struct cqm_core *core)
{
	return core->pools + core->config.nr_pools;
}

static inline unsigned int cqm_domain(struct cqm_core *core, struct cqm_pool *pool,
				      unsigned int node)
{
	return pool->index * core->config.nr_nodes + node;
}

static inline u64 cqm_occupancy(struct cqm_core *core, struct cqm_rmid *rmid)
{
	u64 sum = 0;

	for (unsigned int n = 0; n < core->config.nr_nodes; n++)
		sum += rmid->nodes[n].occupancy;
	return sum;
}

static inline u64 cqm_inherited(struct cqm_core *core, struct cqm_rmid *rmid)
{
	u64 sum = 0;

	for (unsigned int n = 0; n < core->config.nr_nodes; n++)
		sum += rmid->nodes[n].inherited;
	return sum;
}

static inline u64 cqm_sum_nodes(struct cqm_core *core, const u32 *bytes)
{
	u64 sum = 0;

	for (unsigned int n = 0; n < core->config.nr_nodes; n++)
		sum += bytes[n];
	return sum;
}

static inline bool cqm_is_dormant(struct cqm_slot *slot)
{
	return list_empty(&slot->awake);
}

/* Where a claim's old lines are added up. */
static inline struct cqm_tally *cqm_old_tally(struct cqm_core *core, struct cqm_claim *claim,
					      unsigned int domain)
{
	return &(claim->monr->donor ? core->root : claim->monr)->tallies[domain];
}

/* What one RMID has done in one domain since it was last read. */
struct cqm_sample {
	struct cqm_rmid		*rmid;
	unsigned int		node;
	unsigned int		active;		/* claims that ran */
	u64			elapsed;
	u64			bytes[CQM_NR_EVENTS];
	bool			known[CQM_NR_EVENTS];
	bool			has_fills;	/* the total is known, and includes them all */
	u64			write_backs;	/* at most */
	u64			foreign;	/* of those, likely to be of inherited lines */
};

/* One step of a hunt. */
struct cqm_step {
	u64			start;
	u64			least;		/* the rate that is worth following */
	bool			paused;		/* the jump was not there */

	/* What it has shown. */
	unsigned int		nr_ran[2];	/* suspects on each probe */
	bool			thinning;	/* one of those seems to be quiet */
	u64			most;		/* the highest rate that any can have */
	struct cqm_rmid		*louder;	/* the probe of that one */
	bool			changed;	/* any suspicion has */
	unsigned int		prime;		/* the highest that is left */
};

/* counter.c */
bool cqm_counter_update(struct cqm_counter *counter, unsigned int width, u64 most,
			enum cqm_status status, u64 raw, bool ran, u64 *units);

/* dormant.c */
void cqm_slot_rouse(struct cqm_slot *slot);
void cqm_slots_rouse(struct cqm_pool *pool, bool all);
void cqm_slots_lull(struct cqm_core *core, struct cqm_pool *pool);

/* guess.c */
void cqm_guess_time(struct cqm_core *core, struct cqm_rmid *rmid, unsigned int active,
		    u64 elapsed);
void cqm_guess(struct cqm_core *core, const struct cqm_sample *sample);
void cqm_guess_new_turn(struct cqm_core *core, struct cqm_slot *slot);
void cqm_guess_anew(struct cqm_core *core, struct cqm_slot *slot, u64 since);
u64 cqm_slot_rate(struct cqm_core *core, struct cqm_slot *slot);

/* tally.c */
void cqm_tally_traffic(struct cqm_core *core, const struct cqm_sample *sample);
void cqm_tally_unsettle(struct cqm_core *core, struct cqm_rmid *rmid);
void cqm_tally_settle(struct cqm_core *core, struct cqm_pool *pool);

/* prior.c */
void cqm_prior_start(struct cqm_core *core, struct cqm_monr *monr);
void cqm_prior_age(struct cqm_core *core, struct cqm_claim *claim, const struct cqm_sample *sample);
void cqm_prior_lower(struct cqm_core *core, struct cqm_monr *monr, unsigned int domain);
void cqm_prior_update(struct cqm_core *core, struct cqm_pool *pool);

/* claim.c */
struct cqm_rmid *cqm_rmid_get(struct cqm_core *core, struct cqm_pool *pool, u32 id);
void cqm_rmid_free(struct cqm_core *core, struct cqm_rmid *rmid);
void cqm_rmid_account(struct cqm_core *core, struct cqm_sample *sample);
void cqm_rmid_prune(struct cqm_core *core, struct cqm_rmid *rmid);
struct cqm_claim *cqm_claim_get(struct cqm_core *core, struct cqm_monr *monr,
				struct cqm_rmid *rmid);
void cqm_claims_fold(struct cqm_core *core, struct cqm_monr *monr, struct cqm_pool *pool);

/* monr.c */
void cqm_slot_point(struct cqm_core *core, struct cqm_slot *slot);
struct cqm_slot *cqm_slot_get(struct cqm_core *core, struct cqm_monr *monr,
			      struct cqm_pool *pool, u32 group);
void cqm_slots_remove(struct cqm_core *core, struct cqm_pool *pool, u32 group);
void cqm_slots_adopt(struct cqm_core *core, struct cqm_pool *pool);
void cqm_monrs_tidy(struct cqm_core *core, bool all);
void cqm_monr_rmids(struct cqm_monr *top, struct cqm_pool *pool, struct list_head *list);

/* sweep.c */
void cqm_read_rmid(struct cqm_core *core, struct cqm_rmid *rmid);
void cqm_read_if_used(struct cqm_core *core, struct cqm_rmid *rmid);
void cqm_read_lenders(struct cqm_core *core, struct cqm_pool *pool);
void cqm_read_pool(struct cqm_core *core, struct cqm_pool *pool);

/* lease.c */
unsigned int cqm_capacity(struct cqm_core *core);
struct cqm_rmid *cqm_lease_find(struct cqm_core *core, struct cqm_slot *slot, bool rested);
bool cqm_lease_suits(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *slot);
struct cqm_slot *cqm_lease_lightest(struct cqm_core *core, struct cqm_slot *slot, u64 below,
				    bool clean);
u64 cqm_lease_dirt(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_monr *monr);
void cqm_lease_take(struct cqm_core *core, struct cqm_rmid *rmid, struct cqm_slot *slot);
void cqm_lease_rest(struct cqm_core *core, struct cqm_rmid *rmid);
void cqm_grant(struct cqm_core *core, struct cqm_slot *slot, struct cqm_rmid *rmid);
void cqm_revoke(struct cqm_core *core, struct cqm_slot *slot);
void cqm_leases_end(struct cqm_core *core, unsigned int nr);
void cqm_leases_tidy(struct cqm_core *core);

/* jump.c */
u64 cqm_least_rate(struct cqm_pool *pool);
bool cqm_has_jumped(struct cqm_slot *lender);
bool cqm_jump_is_sure(struct cqm_slot *lender);
u64 cqm_jump_size(struct cqm_core *core, struct cqm_slot *lender);
void cqm_level_add(struct cqm_core *core, struct cqm_slot *lender, u64 bytes, u64 start);

/* suspect.c */
bool cqm_suspects_gather(struct cqm_pool *pool);
void cqm_suspects_judge(struct cqm_core *core, struct cqm_pool *pool, struct cqm_step *step);

/* hunt.c */
void cqm_hunt_clear_counts(struct cqm_core *core, struct cqm_pool *pool);
void cqm_hunt_look(struct cqm_core *core, struct cqm_pool *pool);
void cqm_hunt_start(struct cqm_core *core, struct cqm_pool *pool);
u64 cqm_hunt_next(struct cqm_core *core, struct cqm_pool *pool);
void cqm_hunt_stop(struct cqm_core *core, struct cqm_pool *pool);

/* policy.c */
void cqm_admit(struct cqm_core *core, struct cqm_slot *slot, bool has_run);
void cqm_rebalance(struct cqm_core *core, struct cqm_pool *pool);

#endif /* _INTEL_CQM_INTERNAL_H */
