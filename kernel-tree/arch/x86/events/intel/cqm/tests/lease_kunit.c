// SPDX-License-Identifier: GPL-2.0
/*
 * Taking RMIDs from resctrl, and giving them back
 */

#include "fake.h"

static void fill(struct fake *fake, struct fake_cgroup **cgroups, unsigned int nr, u64 bytes)
{
	for (unsigned int i = 0; i < nr; i++) {
		cgroups[i] = fake_watched(fake, NULL);
		fake_run(fake, cgroups[i], FAKE_TOUCH, bytes);
	}
}

static void a_dirty_lease_is_kept_until_it_is_clean(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a[2];

	fill(fake, &a[0], 1, 2 * FAKE_MIB);
	fill(fake, &a[1], 1, FAKE_LINE);
	fake_unwatch(fake, a[0]);
	fake_unwatch(fake, a[1]);
	fake_sleep(fake, 3 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);
	KUNIT_EXPECT_NULL(test, a[1]->monr);

	fake_flush(fake);
	fake_sleep(fake, 2 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 0);
	KUNIT_EXPECT_NULL(test, a[0]->monr);
	KUNIT_EXPECT_TRUE(test, list_is_singular(&fake->core.pools[0].rmids));
	KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_GRANT], 2);
	KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_REVOKE], 2);
	KUNIT_EXPECT_EQ(test, fake->nr_changes[CQM_RECYCLE], 1);
}

static void a_lease_goes_back_only_if_it_would_stay_out_of_limbo(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a;

	fill(fake, &a, 1, fake->core.config.threshold);
	fake_unwatch(fake, a);
	fake_sleep(fake, 3 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);

	/* With a threshold of zero it could never be cleaner than this. */
	fake->core.config.threshold = 0;
	fake_flush(fake);
	fake_sleep(fake, 3 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 0);
}

static void a_collector_that_restarts_gets_its_leases_back(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16);
	struct fake_cgroup *a[14];

	fill(fake, a, ARRAY_SIZE(a), 2 * FAKE_MIB);
	for (int run = 0; run < 10; run++) {
		for (int i = 0; i < ARRAY_SIZE(a); i++)
			fake_unwatch(fake, a[i]);
		fake_sleep(fake, run * FAKE_S);
		for (int i = ARRAY_SIZE(a); i--;)
			fake_watch(fake, a[i], false);
	}

	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, ARRAY_SIZE(a));
	for (int i = 0; i < ARRAY_SIZE(a); i++)
		KUNIT_EXPECT_TRUE(test, fake_exact(fake, a[i], CQM_OCCUPANCY));
}

static void a_newcomer_gets_the_cleanest_lease(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *a[3];
	u32 ids[3];

	for (int i = 0; i < 2; i++) {
		fill(fake, &a[i], 1, (3 - i) * FAKE_MIB);
		ids[i] = fake_held(a[i])->id;
	}
	fake_unwatch(fake, a[0]);
	fake_unwatch(fake, a[1]);

	KUNIT_EXPECT_EQ(test, cqm_occupancy(&fake->core, fake_held(fake_watched(fake, NULL))), 0);
	KUNIT_EXPECT_EQ(test, fake_held(fake_watched(fake, NULL))->id, ids[1]);
	KUNIT_EXPECT_EQ(test, fake_held(fake_watched(fake, NULL))->id, ids[0]);
}

static void each_pool_shares_out_the_same_leases(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4, .pools = 2);
	struct fake_cgroup *a[8];

	for (int i = 0; i < 8; i++) {
		a[i] = fake_watched(fake, NULL);
		a[i]->pool = i / 4;
		fake_pace(fake, a[i], FAKE_BYPASS, FAKE_MIB, 50);
	}
	fake_play(fake, 2 * FAKE_S);

	for (int i = 0; i < 8; i++)
		KUNIT_EXPECT_NOT_NULL(test, fake_held(a[i]));
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 4);
}

static void a_recall_takes_one_lease_and_the_cheapest(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 7, .rmids = 8);
	struct fake_cgroup *a[7];

	fill(fake, &a[0], 3, 4 * FAKE_MIB);
	fill(fake, &a[3], 1, FAKE_MIB);
	fill(fake, &a[4], 3, 4 * FAKE_MIB);
	fake_sleep(fake, 2 * FAKE_S);

	KUNIT_EXPECT_NE(test, fake_mkdir(fake), 0);
	for (int i = 0; i < 7; i++)
		KUNIT_EXPECT_EQ(test, !fake_held(a[i]), i == 3);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a[3], CQM_OCCUPANCY));

	/* The others are dirty, so the next goes to limbo. */
	KUNIT_EXPECT_EQ(test, fake_mkdir(fake), 0);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 5);
	fake_check(fake);
}

static void the_limit_takes_effect_at_once(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a[4];

	fill(fake, a, 4, FAKE_LINE);
	KUNIT_EXPECT_EQ(test, cqm_set_limit(&fake->core, 1), 0);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);
	KUNIT_EXPECT_EQ(test, cqm_set_limit(&fake->core, 4), 0);
	for (int i = 0; i < 4; i++)
		KUNIT_EXPECT_NOT_NULL(test, fake_held(a[i]));
}

static void leases_leave_amds_groups_their_counters(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 128, .counters = 16, .unflagged = true);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *member = fake_cgroup(fake, NULL);

	member->group = fake_mkdir(fake);
	fake_pace(fake, member, FAKE_BYPASS, FAKE_MIB, 1000);
	for (int i = 0; i < 40; i++)
		fake_pace(fake, fake_watched(fake, pod), FAKE_BYPASS, FAKE_MIB, 100);
	fake_play(fake, 6 * FAKE_S);

	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 16 - 2 - 2);
	fake_mkdir(fake);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 16 - 2 - 3);
	KUNIT_EXPECT_EQ(test, fake->nr_stolen, 0);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, pod, CQM_TOTAL));
}

static void a_dirty_lease_stays_in_its_group(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a, *b = fake_cgroup(fake, NULL);

	fill(fake, &a, 1, 2 * FAKE_MIB);
	fake_unwatch(fake, a);
	b->group = fake_mkdir(fake);
	fake_watch(fake, b, false);
	fake_pace(fake, b, FAKE_BYPASS, FAKE_MIB, 100);
	fake_play(fake, 6 * FAKE_S);
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 0, b->group), 0);
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 0, 0), 2 * FAKE_MIB);

	fake_flush(fake);
	fake_play(fake, 3 * FAKE_S);
	KUNIT_EXPECT_NE(test, fake_run(fake, b, FAKE_BYPASS, 0), b->group);
}

static void pins_leave_two_leases_and_are_not_recalled(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a[4], *pin = fake_cgroup(fake, NULL), *late = fake_watched(fake, NULL);

	fill(fake, a, 4, FAKE_LINE);
	KUNIT_EXPECT_EQ(test, fake_watch(fake, pin, true), 0);
	KUNIT_EXPECT_NULL(test, fake_held(a[3]));
	KUNIT_EXPECT_EQ(test, cqm_pin(&fake->core, a[3]->monr), 0);
	a[3]->pinned = true;
	KUNIT_EXPECT_EQ(test, cqm_pin(&fake->core, late->monr), -ENOSPC);
	KUNIT_EXPECT_EQ(test, cqm_pin(&fake->core, fake->core.root), 0);
	KUNIT_EXPECT_EQ(test, cqm_set_limit(&fake->core, 3), -EBUSY);

	cqm_recall(&fake->core, UINT_MAX);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 2);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(pin));
	KUNIT_EXPECT_NOT_NULL(test, fake_held(a[3]));

	fake_unwatch(fake, pin);
	KUNIT_EXPECT_EQ(test, cqm_set_limit(&fake->core, 3), 0);
}

static void a_thousand_short_pins_need_one_lease(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	for (int i = 0; i < 1000; i++) {
		KUNIT_ASSERT_EQ(test, fake_watch(fake, a, true), 0);
		fake_unwatch(fake, a);
	}
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);
}

static struct kunit_case lease_test_cases[] = {
	KUNIT_CASE(a_dirty_lease_is_kept_until_it_is_clean),
	KUNIT_CASE(a_lease_goes_back_only_if_it_would_stay_out_of_limbo),
	KUNIT_CASE(a_collector_that_restarts_gets_its_leases_back),
	KUNIT_CASE(a_newcomer_gets_the_cleanest_lease),
	KUNIT_CASE(each_pool_shares_out_the_same_leases),
	KUNIT_CASE(a_recall_takes_one_lease_and_the_cheapest),
	KUNIT_CASE(the_limit_takes_effect_at_once),
	KUNIT_CASE(leases_leave_amds_groups_their_counters),
	KUNIT_CASE(a_dirty_lease_stays_in_its_group),
	KUNIT_CASE(pins_leave_two_leases_and_are_not_recalled),
	KUNIT_CASE(a_thousand_short_pins_need_one_lease),
	{}
};

static struct kunit_suite lease_suite = {
	.name		= "intel_cqm_lease",
	.test_cases	= lease_test_cases,
};

kunit_test_suite(lease_suite);
