// SPDX-License-Identifier: GPL-2.0
/*
 * Which lease a turn is given, and which is taken
 */

#include "fake.h"

/* In a cache of 32 MiB with 32 RMIDs. */
#define THRESHOLD	FAKE_MIB

static struct fake_cgroup *filled(struct fake *fake, struct fake_cgroup *parent, enum fake_op op,
				  u64 bytes)
{
	struct fake_cgroup *cgroup = fake_watched(fake, parent);

	fake_run(fake, cgroup, op, bytes);
	return cgroup;
}

static struct cqm_rmid *rest(struct fake *fake, struct fake_cgroup *cgroup)
{
	struct cqm_rmid *rmid = fake_held(cgroup);

	cqm_revoke(&fake->core, cgroup->monr->slots);
	return rmid;
}

static const struct rest_case {
	const char	*name;
	enum fake_op	op;
	u64		bytes;
	unsigned int	evict_ms;	/* for which its lines are evicted */
	unsigned int	from_ms;	/* it is ready between these, with a period of 2 s */
	unsigned int	to_ms;
} rest_cases[] = {
	{ "empty", FAKE_BYPASS, FAKE_MIB, 0, 0, 100 },
	{ "few lines", FAKE_DIRTY, CQM_FEW_LINES, 0, 0, 100 },
	{ "few lines, being written back", FAKE_DIRTY, CQM_FEW_LINES, 800, 2700, 3000 },
	{ "few lines, all written back", FAKE_DIRTY, CQM_FEW_LINES, 1600, 1600, 1700 },
	{ "only read", FAKE_TOUCH, 4 * FAKE_MIB, 9000, 0, 100 },
	{ "hot", FAKE_DIRTY, 4 * FAKE_MIB, 0, 2000, 6100 },
	{ "written back for a while", FAKE_DIRTY, 4 * FAKE_MIB, 1000, 2900, 3200 },
	{ "written back for long", FAKE_DIRTY, 4 * FAKE_MIB, 9000, 5900, 6100 },
};

KUNIT_ARRAY_PARAM_DESC(rest, rest_cases, name);

static void a_lease_rests_until_its_write_backs_are_over(struct kunit *test)
{
	const struct rest_case *c = test->param_value;
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *last = fake_watched(fake, NULL), *next = fake_watched(fake, NULL);
	struct cqm_rmid *rmid = fake_held(last);
	unsigned int ms = 0;

	fake->core.config.period = 2 * FAKE_S;
	fake->now += 10 * FAKE_S;
	fake_run(fake, last, c->op, c->bytes);
	rest(fake, last);
	if (c->evict_ms)
		fake_run(fake, fake->root, FAKE_STREAM, 8 * FAKE_MIB - c->bytes);

	/* It is the same for the last holder as for another. */
	do {
		KUNIT_ASSERT_LT(test, ms, c->to_ms);
		KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, next->monr->slots, false),
				    rmid);
		if (ms < c->evict_ms)
			fake_run(fake, fake->root, FAKE_STREAM, FAKE_LINE);
		fake->now += 100 * FAKE_MS;
		ms += 100;
		/* The rest of the cache is busy. */
		fake->core.pools[0].stirred_at = fake->now;
		cqm_sweep(&fake->core);
		KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, last->monr->slots, true),
				    cqm_lease_find(&fake->core, next->monr->slots, true));
	} while (!cqm_lease_find(&fake->core, next->monr->slots, true));
	KUNIT_EXPECT_GE(test, ms, c->from_ms);
}

static void there_is_nothing_to_wait_for_in_a_cache_that_is_still(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a = filled(fake, NULL, FAKE_DIRTY, 4 * FAKE_MIB);
	struct cqm_slot *next = fake_watched(fake, NULL)->monr->slots;

	fake->core.config.period = 60 * FAKE_S;
	fake->now += 10 * FAKE_S;
	rest(fake, a);
	fake->now += 1500 * FAKE_MS;
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_NULL(test, cqm_lease_find(&fake->core, next, true));
	fake->now += 3 * FAKE_S;
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_NOT_NULL(test, cqm_lease_find(&fake->core, next, true));
}

static void a_lease_that_is_not_ready_does_not_hide_one_that_is(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *writer = filled(fake, NULL, FAKE_DIRTY, 4 * FAKE_MIB);
	struct fake_cgroup *quiet = fake_watched(fake, NULL), *next = fake_watched(fake, NULL);
	struct cqm_rmid *ready;

	rest(fake, writer);
	ready = rest(fake, quiet);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, next->monr->slots, true), ready);
}

static void a_queue_waits_for_a_rest_and_one_alone_does_not(struct kunit *test)
{
	for (int nr = 1; nr <= 2; nr++) {
		struct fake *fake = FAKE(test, .limit = 1);
		struct fake_cgroup *writer = filled(fake, NULL, FAKE_DIRTY, 4 * FAKE_MIB);
		struct cqm_rmid *rmid = fake_held(writer);

		for (int i = 0; i < nr; i++)
			filled(fake, NULL, FAKE_BYPASS, FAKE_MIB);
		rest(fake, writer);
		cqm_sweep(&fake->core);
		cqm_rebalance(&fake->core, fake->core.pools);
		KUNIT_EXPECT_EQ(test, !!rmid->holder, nr == 1);

		/* It does not wait for the next sweep once the lines have gone. */
		fake_flush(fake);
		fake_sleep(fake, 700 * FAKE_MS);
		KUNIT_EXPECT_NOT_NULL(test, rmid->holder);
	}
}

static void lines_had_better_stay_in_their_subtree(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *top = fake_watched(fake, fake_cgroup(fake, NULL));
	struct fake_cgroup *stranger = filled(fake, NULL, FAKE_TOUCH, 2 * FAKE_MIB);
	struct fake_cgroup *sibling = filled(fake, top, FAKE_TOUCH, 4 * FAKE_MIB);
	struct cqm_slot *slot = fake_watched(fake, top)->monr->slots;
	struct cqm_rmid *near;

	rest(fake, stranger);
	near = rest(fake, sibling);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, slot, false), near);
}

static void an_empty_lease_is_used_in_its_turn(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);
	struct cqm_rmid *first = rest(fake, a);

	/* Its own is no better if it has no lines there, and has had less time to rest. */
	rest(fake, b);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, b->monr->slots, false), first);
}

struct holder {
	u64		weight;
	u64		lines;
	bool		kept;
	bool		ranked;
};

static const struct take_case {
	const char	*name;
	struct holder	holders[3];
	u64		below;
	bool		clean;
	int		taken;
} take_cases[] = {
	{ "the lightest", { { 5 }, { 3, 2 * THRESHOLD }, { 4 } }, 9, false, 1 },
	{ "none is light enough", { { 5 }, { 3 }, { 4 } }, 3, false, -1 },
	{ "not one that is kept", { { 1, 0, true }, { 3 }, { 2, 0, true, true } }, 9, false, 1 },
	{ "a clean one", { { 1, THRESHOLD }, { 3, THRESHOLD / 8 }, { 4 } }, 9, true, 1 },
	{ "clean and kept", { { 1, 0, true, true }, { 2, 0, true }, { 3 } }, 9, true, 1 },
};

KUNIT_ARRAY_PARAM_DESC(take, take_cases, name);

static void a_lease_is_taken_from_the_lightest_that_can_spare_it(struct kunit *test)
{
	const struct take_case *c = test->param_value;
	struct fake *fake = FAKE(test, .limit = 3);
	struct cqm_slot *slots[3], *taker;

	for (int i = 0; i < 3; i++) {
		slots[i] = filled(fake, NULL, FAKE_TOUCH, c->holders[i].lines)->monr->slots;
		slots[i]->weight = c->holders[i].weight;
		slots[i]->kept = c->holders[i].kept;
		slots[i]->rank = c->holders[i].ranked;
	}
	taker = fake_watched(fake, NULL)->monr->slots;
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_lightest(&fake->core, taker, c->below, c->clean),
			    c->taken < 0 ? NULL : slots[c->taken]);
}

static void a_recall_spares_the_heavy_the_lenders_and_the_dirty(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 6);
	struct fake_cgroup *order[6];

	order[0] = fake_watched(fake, NULL);
	order[4] = fake_watched(fake, NULL);
	order[5] = filled(fake, NULL, FAKE_TOUCH, THRESHOLD);
	order[1] = fake_watched(fake, NULL);
	order[2] = filled(fake, NULL, FAKE_TOUCH, FAKE_LINE);
	order[3] = fake_watched(fake, NULL);
	fake_watched(fake, order[3]);
	order[2]->monr->slots[0].weight = FAKE_LINE;
	order[4]->monr->slots[0].weight = 100 * FAKE_MIB;
	rest(fake, order[0]);

	for (int nr = 1; nr <= 6; nr++) {
		cqm_recall(&fake->core, 1);
		for (int i = 1; i < 6; i++)
			KUNIT_EXPECT_EQ(test, !fake_held(order[i]), i < nr);
	}
}

static void its_own_lines_are_better_than_none(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a = filled(fake, NULL, FAKE_DIRTY, 4 * FAKE_MIB);
	struct cqm_rmid *own;

	rest(fake, fake_watched(fake, NULL));
	own = rest(fake, a);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, a->monr->slots, false), own);
}

static void of_two_that_are_as_dirty_the_longer_rested_is_used(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a = filled(fake, NULL, FAKE_DIRTY, FAKE_MIB);
	struct fake_cgroup *b = filled(fake, NULL, FAKE_DIRTY, FAKE_MIB);
	struct cqm_slot *next = fake_watched(fake, NULL)->monr->slots;
	struct cqm_rmid *first = rest(fake, a);

	rest(fake, b);
	KUNIT_EXPECT_PTR_EQ(test, cqm_lease_find(&fake->core, next, false), first);
}

static struct kunit_case turn_test_cases[] = {
	KUNIT_CASE_PARAM(a_lease_rests_until_its_write_backs_are_over, rest_gen_params),
	KUNIT_CASE(there_is_nothing_to_wait_for_in_a_cache_that_is_still),
	KUNIT_CASE(a_lease_that_is_not_ready_does_not_hide_one_that_is),
	KUNIT_CASE(a_queue_waits_for_a_rest_and_one_alone_does_not),
	KUNIT_CASE(lines_had_better_stay_in_their_subtree),
	KUNIT_CASE(an_empty_lease_is_used_in_its_turn),
	KUNIT_CASE_PARAM(a_lease_is_taken_from_the_lightest_that_can_spare_it, take_gen_params),
	KUNIT_CASE(a_recall_spares_the_heavy_the_lenders_and_the_dirty),
	KUNIT_CASE(its_own_lines_are_better_than_none),
	KUNIT_CASE(of_two_that_are_as_dirty_the_longer_rested_is_used),
	{}
};

static struct kunit_suite turn_suite = {
	.name		= "intel_cqm_turn",
	.test_cases	= turn_test_cases,
};

kunit_test_suite(turn_suite);
