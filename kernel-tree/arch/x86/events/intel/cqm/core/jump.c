// SPDX-License-Identifier: GPL-2.0
/*
 * Noticing that a lender's traffic has jumped
 *
 * What the borrowers do together is known: it is their lender's traffic. The part
 * that their rates do not explain has a usual level, and what comes above that is
 * added up. Loads that come in lumps cancel out in the sum, so a lasting jump shows
 * even if one look cannot see it.
 */

#include "internal.h"

/* A rate of a few of the hardware's units in a look. */
#define CQM_LEAST_RATE	SZ_1M

/* Nothing quieter than this would keep a lease. */
u64 cqm_least_rate(struct cqm_pool *pool)
{
	return max(pool->bar, CQM_LEAST_RATE);
}

/* The surplus that stands out from the noise. */
static u64 cqm_least_jump(struct cqm_slot *lender)
{
	return cqm_bytes(max(lender->level.noise * 5 / 2, cqm_least_rate(lender->pool)),
			 CQM_LOOK_NS);
}

/* Has it a jump that no hunt has seen? */
bool cqm_has_jumped(struct cqm_slot *lender)
{
	return lender->level.surplus >= lender->level.searched + cqm_least_jump(lender);
}

/* Is that jump too large to be noise? */
bool cqm_jump_is_sure(struct cqm_slot *lender)
{
	return lender->level.surplus >= 2 * cqm_least_jump(lender);
}

/* The rate by which a lender is above its usual level. */
u64 cqm_jump_size(struct cqm_core *core, struct cqm_slot *lender)
{
	u64 ns = max(core->now - lender->level.rose_at, CQM_LOOK_NS);

	return cqm_rate(lender->level.surplus, ns) + cqm_least_rate(lender->pool) / 2;
}

static void cqm_level_learn(struct cqm_slot *lender, u64 rate)
{
	struct cqm_level *level = &lender->level;
	u64 most = 3 * level->noise + cqm_least_rate(lender->pool), last = level->last;

	/* Two looks differ by about 1.5 times the noise. A jump must not pass for that. */
	level->noise = (15 * level->noise + min(abs_diff(rate, last), most) * 2 / 3) / 16;
	level->last = rate;
	level->own -= level->own / 256;
	if (level->surplus >= cqm_least_jump(lender))
		return;

	/* What was usual must not hide the next jump, but one low look can be a freak. */
	if (max(rate, last) + most < level->usual)
		level->usual -= (level->usual - rate) / 2;
	level->swing = rate - level->usual;
	level->usual = (15 * level->usual + max(rate, cqm_less(level->usual, most))) / 16;
}

/* Follow the unexplained traffic that a lender and its probes have had since @start. */
void cqm_level_add(struct cqm_core *core, struct cqm_slot *lender, u64 bytes, u64 start)
{
	struct cqm_level *level = &lender->level;
	u64 allowed = level->usual + cqm_least_rate(lender->pool) / 2, ns = core->now - start;

	if (!level->surplus) {
		level->rose_at = start;
		level->searched = 0;
	}
	level->surplus = cqm_less(level->surplus + bytes, cqm_bytes(allowed, ns));
	level->swing = 0;

	/* The steps of a hunt are noisier than looks. */
	if (ns >= CQM_LOOK_NS)
		cqm_level_learn(lender, cqm_rate(bytes, ns));
}
