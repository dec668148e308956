// SPDX-License-Identifier: GPL-2.0
/*
 * Pins: what they may take, and keeping their lines apart from others'
 */

#include "fake.h"

#define DIRTY	(CQM_FEW_LINES + FAKE_LINE)

static struct fake_cgroup *pinned(struct fake *fake, struct fake_cgroup *parent)
{
	struct fake_cgroup *cgroup = fake_cgroup(fake, parent);

	KUNIT_ASSERT_EQ(fake->test, fake_watch(fake, cgroup, true), 0);
	return cgroup;
}

/* End a cgroup's turn, with some lines on its lease. */
static struct cqm_rmid *leave(struct fake *fake, struct fake_cgroup *cgroup, u64 lines)
{
	struct cqm_rmid *rmid = fake_held(cgroup);

	KUNIT_ASSERT_NOT_NULL(fake->test, rmid);
	fake_run(fake, cgroup, FAKE_TOUCH, lines);
	cqm_revoke(&fake->core, cgroup->monr->slots);
	return rmid;
}

static bool suits(struct fake *fake, struct cqm_rmid *rmid, struct fake_cgroup *cgroup)
{
	return cqm_lease_suits(&fake->core, rmid, cgroup->monr->slots);
}

static void a_dirty_lease_does_not_cross_the_edge_of_a_pin(struct kunit *test)
{
	for (int dirty = 0; dirty < 2; dirty++) {
		struct fake *fake = FAKE(test, .limit = 8);
		struct fake_cgroup *pin = pinned(fake, NULL), *in = fake_watched(fake, pin);
		struct fake_cgroup *deep = fake_watched(fake, fake_cgroup(fake, pin));
		struct fake_cgroup *out = fake_watched(fake, NULL);
		struct cqm_rmid *inner = leave(fake, in, dirty ? DIRTY : CQM_FEW_LINES);
		struct cqm_rmid *outer = leave(fake, out, dirty ? DIRTY : CQM_FEW_LINES);

		KUNIT_EXPECT_TRUE(test, suits(fake, inner, deep));
		KUNIT_EXPECT_TRUE(test, suits(fake, outer, out));
		KUNIT_EXPECT_EQ(test, suits(fake, inner, out), !dirty);
		KUNIT_EXPECT_EQ(test, suits(fake, outer, in), !dirty);

		/* The pin itself would take one, but only if it had none. */
		KUNIT_EXPECT_EQ(test, suits(fake, outer, pin), !dirty);
		leave(fake, pin, 0);
		KUNIT_EXPECT_TRUE(test, suits(fake, outer, pin));
	}
}

static void pins_in_a_group_give_up_the_leases_that_they_never_use(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	u32 group = fake_mkdir(fake);
	struct fake_cgroup *pins[6];
	unsigned int grants;

	for (int i = 0; i < ARRAY_SIZE(pins); i++) {
		pins[i] = pinned(fake, NULL);
		pins[i]->group = i ? group : 0;
		cqm_monr_expect(&fake->core, pins[i]->monr, group);
		fake_pace(fake, pins[i], FAKE_BYPASS, FAKE_MIB, 100);
		fake_play(fake, FAKE_S);
	}

	grants = fake->nr_changes[CQM_GRANT];
	fake_play(fake, 5 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_GRANT], grants);
	for (int i = 0; i < ARRAY_SIZE(pins); i++)
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, pins[i], CQM_TOTAL));
	fake_check(fake);
}

static void a_pin_takes_from_any_other_before_itself(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	u32 group = fake_mkdir(fake);
	struct fake_cgroup *pin;

	for (int i = 0; i < 3; i++)
		fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, FAKE_MIB, 100);
	fake_play(fake, 3 * FAKE_S);

	pin = pinned(fake, NULL);
	cqm_monr_expect(&fake->core, pin->monr, group);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(pin));
	KUNIT_EXPECT_NOT_NULL(test, pin->monr->slots[0].next->held);
}

static void what_is_in_a_pin_leaves_a_lease_for_the_others(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *pin = pinned(fake, NULL), *a = fake_watched(fake, pin);
	struct fake_cgroup *out = fake_watched(fake, NULL), *b = fake_watched(fake, pin);
	struct cqm_rmid *last;

	cqm_rebalance(&fake->core, fake->core.pools);
	last = leave(fake, out, 0);
	KUNIT_EXPECT_FALSE(test, suits(fake, last, b));
	fake->core.config.limit++;
	KUNIT_EXPECT_TRUE(test, suits(fake, last, b));
	fake->core.config.limit--;

	/* The one that a sibling has left counts if it is clean. */
	leave(fake, a, DIRTY);
	KUNIT_EXPECT_FALSE(test, suits(fake, last, b));
	fake_flush(fake);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_TRUE(test, suits(fake, last, b));
}

static void a_lease_that_is_kept_is_of_no_use_to_the_others(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *pin = pinned(fake, NULL), *a = fake_watched(fake, pin);
	struct fake_cgroup *out = fake_watched(fake, NULL);
	struct cqm_rmid *last = leave(fake, a, 0);

	pin->monr->slots[0].kept = true;
	KUNIT_EXPECT_TRUE(test, suits(fake, last, a));
	out->monr->slots[0].kept = true;
	KUNIT_EXPECT_FALSE(test, suits(fake, last, a));
}

static void a_lease_that_will_not_drain_goes_back_into_its_pin(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *pin = pinned(fake, NULL), *a = fake_watched(fake, pin);
	struct fake_cgroup *b = fake_watched(fake, NULL);
	u64 period = fake->core.config.period;
	struct cqm_rmid *rmid;

	b->monr->slots[0].kept = true;
	fake->now += 4 * period;
	fake_run(fake, a, FAKE_TOUCH, DIRTY);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_FALSE(test, suits(fake, fake_held(a), a));

	rmid = leave(fake, a, DIRTY);
	fake->now += 2 * period;
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_FALSE(test, suits(fake, rmid, a));
	fake->now += 2 * period;
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_TRUE(test, suits(fake, rmid, a));

	fake_flush(fake);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_FALSE(test, suits(fake, rmid, a));
}

/* Three holders in a crowded pool, with these lines. The first is the lightest. */
static struct fake *crowded(struct kunit *test, struct fake_cgroup **a, const u64 *lines)
{
	struct fake *fake = FAKE(test, .limit = 3);

	cqm_set_period(&fake->core, 60 * FAKE_S);
	for (int i = 0; i < 3; i++) {
		a[i] = fake_watched(fake, NULL);
		fake_pace(fake, a[i], FAKE_BYPASS, (10 * FAKE_MIB) << i, 50);
		a[i]->hot = lines[i];
	}
	fake_watched(fake, NULL);
	fake_play(fake, 2100 * FAKE_MS);
	return fake;
}

static void a_pin_takes_a_clean_lease_even_from_the_heaviest(struct kunit *test)
{
	struct fake_cgroup *a[3], *pin;
	struct fake *fake = crowded(test, a, (u64[]) { FAKE_MIB, 4 * FAKE_MIB, FAKE_LINE });

	/* A dirty one is free, too. */
	fake_unwatch(fake, a[0]);
	pin = pinned(fake, NULL);
	KUNIT_EXPECT_NULL(test, fake_held(a[2]));
	KUNIT_EXPECT_NOT_NULL(test, fake_held(pin));
	fake_run(fake, pin, FAKE_TOUCH, FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, pin, CQM_TOTAL));
}

static void a_pin_takes_a_free_lease_before_a_held_one(struct kunit *test)
{
	for (int dirty = 0; dirty < 2; dirty++) {
		u64 lines = dirty ? 4 * FAKE_MIB : 0;
		struct fake_cgroup *a[3];
		struct fake *fake = crowded(test, a, (u64[]) { lines, lines, lines });
		struct cqm_rmid *free = fake_held(a[1]);

		fake_unwatch(fake, a[1]);
		KUNIT_EXPECT_PTR_EQ(test, fake_held(pinned(fake, NULL)), free);
	}
}

static void a_pin_takes_a_dirty_lease_if_it_must(struct kunit *test)
{
	struct fake_cgroup *a[3];
	struct fake *fake = crowded(test, a, (u64[]) { FAKE_MIB, FAKE_MIB, FAKE_MIB });
	struct cqm_rmid *lightest = fake_held(a[0]);

	/* Nobody else could have it. */
	for (int i = 0; i < 3; i++)
		a[i]->monr->slots[0].kept = true;
	KUNIT_EXPECT_PTR_EQ(test, fake_held(pinned(fake, NULL)), lightest);
}

static void a_pin_is_counted_once_and_lasts_until_the_last(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *pin = pinned(fake, NULL);

	KUNIT_EXPECT_EQ(test, cqm_pins_left(&fake->core), 0);
	KUNIT_EXPECT_EQ(test, cqm_pin(&fake->core, pin->monr), 0);
	cqm_unpin(&fake->core, pin->monr);
	KUNIT_EXPECT_EQ(test, cqm_pins_left(&fake->core), 0);

	for (int i = 0; i < 6; i++)
		fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, 10 * FAKE_MIB, 50);
	for (int i = 0; i < 50; i++) {
		fake_play(fake, 100 * FAKE_MS);
		KUNIT_ASSERT_NOT_NULL(test, fake_held(pin));
	}
	fake_unwatch(fake, pin);
	KUNIT_EXPECT_EQ(test, cqm_pins_left(&fake->core), 1);
}

static void a_pin_gets_a_lease_in_a_group_that_it_turns_up_in(struct kunit *test)
{
	struct fake_cgroup *a[3], *pin;
	struct fake *fake = crowded(test, a, (u64[]) { 0, 0, 0 });

	pin = pinned(fake, NULL);
	pin->group = fake_mkdir(fake);
	fake_sleep(fake, 100 * FAKE_MS);
	fake_run(fake, pin, FAKE_BYPASS, FAKE_MIB);
	fake_sleep(fake, FAKE_MS);
	KUNIT_EXPECT_NE(test, fake_run(fake, pin, FAKE_BYPASS, FAKE_MIB), pin->group);
}

static void a_lease_is_traced_as_recycled_when_it_becomes_clean(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	u64 threshold = fake->core.config.threshold;

	leave(fake, fake_watched(fake, NULL), threshold + FAKE_LINE);
	fake_run(fake, fake->root, FAKE_STREAM, 8 * FAKE_MIB - threshold - FAKE_LINE);
	for (int i = 0; i < 3; i++) {
		cqm_sweep(&fake->core);
		KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_RECYCLE], !!i);
		fake_run(fake, fake->root, FAKE_STREAM, FAKE_LINE);
	}
}

static void a_lease_that_only_a_pin_kept_goes_back_after_it(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .counters = 4);
	struct fake_cgroup *pin = pinned(fake, NULL);

	/* The groups need all the counters. */
	fake_run(fake, pin, FAKE_TOUCH, 4 * FAKE_MIB);
	for (int i = 0; i < 3; i++)
		fake_mkdir(fake);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);
	fake_unwatch(fake, pin);
	fake_sleep(fake, 2 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 0);
}

static struct kunit_case pin_test_cases[] = {
	KUNIT_CASE(a_dirty_lease_does_not_cross_the_edge_of_a_pin),
	KUNIT_CASE(pins_in_a_group_give_up_the_leases_that_they_never_use),
	KUNIT_CASE(a_pin_takes_from_any_other_before_itself),
	KUNIT_CASE(what_is_in_a_pin_leaves_a_lease_for_the_others),
	KUNIT_CASE(a_lease_that_is_kept_is_of_no_use_to_the_others),
	KUNIT_CASE(a_lease_that_will_not_drain_goes_back_into_its_pin),
	KUNIT_CASE(a_pin_takes_a_clean_lease_even_from_the_heaviest),
	KUNIT_CASE(a_pin_takes_a_free_lease_before_a_held_one),
	KUNIT_CASE(a_pin_takes_a_dirty_lease_if_it_must),
	KUNIT_CASE(a_pin_is_counted_once_and_lasts_until_the_last),
	KUNIT_CASE(a_pin_gets_a_lease_in_a_group_that_it_turns_up_in),
	KUNIT_CASE(a_lease_is_traced_as_recycled_when_it_becomes_clean),
	KUNIT_CASE(a_lease_that_only_a_pin_kept_goes_back_after_it),
	{}
};

static struct kunit_suite pin_suite = {
	.name		= "intel_cqm_pin",
	.test_cases	= pin_test_cases,
};

kunit_test_suite(pin_suite);
