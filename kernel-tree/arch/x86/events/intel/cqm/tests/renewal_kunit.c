// SPDX-License-Identifier: GPL-2.0
/*
 * Moving a busy holder to a clean lease, so that its old RMID can be seen to drain
 */

#include "fake.h"

/* How often does a cgroup change its RMID in this time? */
static unsigned int moves(struct fake *fake, struct fake_cgroup *cgroup, unsigned int ms)
{
	unsigned int nr = 0;

	for (; ms; ms -= 50) {
		u32 id = cgroup->monr->slots[0].used->id;

		fake_play(fake, 50 * FAKE_MS);
		nr += cgroup->monr->slots[0].used->id != id;
	}
	return nr;
}

static void stream(struct fake *fake, struct fake_cgroup *cgroup)
{
	fake_pace(fake, cgroup, FAKE_STREAM, 16 * FAKE_MIB, 50);
}

/* A cgroup that holds the only lease, with a stranger's lines on it. */
static struct fake_cgroup *heir(struct fake *fake, u64 lines)
{
	struct fake_cgroup *stranger = fake_watched(fake, NULL);

	fake_run(fake, stranger, FAKE_TOUCH, lines);
	fake_unwatch(fake, stranger);
	return fake_watched(fake, NULL);
}

static void a_busy_heir_is_moved_once_if_occupancy_is_read(struct kunit *test)
{
	for (int gauges = 0; gauges < 2; gauges++) {
		struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
		struct fake_cgroup *a = heir(fake, 2 * FAKE_MIB);

		fake->core.nr_gauges = gauges;
		fake->core.config.limit = 4;
		stream(fake, a);
		KUNIT_EXPECT_EQ(test, moves(fake, a, 5000), gauges);
		cqm_sweep(&fake->core);
		KUNIT_EXPECT_EQ(test, fake_counted(fake, a), gauges);
	}
}

static void a_few_lines_are_not_worth_a_move(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *a = heir(fake, fake->core.config.threshold);

	fake->core.config.limit = 4;
	stream(fake, a);
	KUNIT_EXPECT_EQ(test, moves(fake, a, 5000), 0);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, a));
}

static void one_that_cannot_move_does_not_hold_up_the_next(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2, .cache_mib = 8);
	struct fake_cgroup *old[2], *a[2];

	for (int i = 0; i < 2; i++) {
		old[i] = fake_watched(fake, NULL);
		fake_run(fake, old[i], FAKE_TOUCH, 2 * FAKE_MIB);
	}
	for (int i = 0; i < 2; i++) {
		fake_unwatch(fake, old[i]);
		a[i] = fake_watched(fake, NULL);
	}

	/* The first has just been moved. */
	a[0]->monr->slots[0].renew_at = fake->now + 60 * FAKE_S;
	cqm_set_limit(&fake->core, 3);
	KUNIT_EXPECT_EQ(test, cqm_occupancy(&fake->core, fake_held(a[1])), 0);
}

static struct fake_cgroup *open_warm(struct fake *fake, u64 lines)
{
	struct fake_cgroup *cgroup = fake_cgroup(fake, NULL);

	fake_run(fake, cgroup, FAKE_TOUCH, lines);
	fake_watch(fake, cgroup, false);
	return cgroup;
}

static void the_root_moves_once_for_a_run_of_warm_opens(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16, .nodes = 2);

	for (int i = 0; i < 5; i++) {
		open_warm(fake, FAKE_MIB);
		KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 50), 0);
		cqm_set_limit(&fake->core, 16);
		KUNIT_EXPECT_EQ(test, fake_held(fake->root)->id, 0);
	}
	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 5000), 1);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 6);

	/* The next time, its own RMID is clean again. */
	fake_flush(fake);
	open_warm(fake, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 2000), 1);
	KUNIT_EXPECT_EQ(test, fake_held(fake->root)->id, 0);
}

static void the_root_keeps_no_lease_in_a_cache_that_goes_offline(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2);
	struct fake_cgroup *a = fake_cgroup(fake, NULL);

	fake->core.nr_gauges = 1;
	a->pool = 1;
	fake_run(fake, a, FAKE_TOUCH, 8 * FAKE_MIB);
	fake_watch(fake, a, false);
	fake_sleep(fake, 2 * FAKE_S);
	KUNIT_EXPECT_NE(test, fake->core.root->slots[1].held->id, 0);

	fake_set_online(fake, 1, false);
	fake_unwatch(fake, a);
	fake->core.nr_gauges = 0;
	fake_sleep(fake, 2 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 0);
}

static void a_small_prior_does_not_move_the_root(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 16, .nodes = 2);
	struct fake_cgroup *a = open_warm(fake, FAKE_MIB);

	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 3000), 0);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, a));
}

static void the_root_gives_its_lease_up_when_it_has_no_need_or_another_has(struct kunit *test)
{
	for (int gauges = 0; gauges < 2; gauges++) {
		struct fake *fake = FAKE(test, .limit = 3);
		struct fake_cgroup *a = open_warm(fake, 8 * FAKE_MIB), *late = NULL;
		struct cqm_rmid *rmid = fake_held(a);

		fake_watched(fake, NULL);
		KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 4000), 1);

		fake->core.nr_gauges = gauges;
		if (gauges)
			late = fake_watched(fake, NULL);
		fake_sleep(fake, gauges ? 50 * FAKE_MS : FAKE_S);
		KUNIT_EXPECT_EQ(test, fake_held(fake->root)->id, 0);
		KUNIT_EXPECT_TRUE(test, !late || fake_held(late));
		KUNIT_EXPECT_PTR_EQ(test, fake_held(a), rmid);
	}
}

/* A pod whose children always leave it lines, and many that take turns with none. */
static struct fake_cgroup *crowded_pod(struct fake *fake)
{
	struct fake_cgroup *pod = fake_watched(fake, NULL);

	for (int i = 0; i < 12; i++)
		fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, 8 * FAKE_MIB, 100);
	for (int i = 0; i < 12; i++)
		fake_pace(fake, fake_watched(fake, pod), FAKE_STREAM, FAKE_MIB, 100);
	return pod;
}

static void moves_that_do_not_help_grow_rarer(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = CQM_ROOMY, .cache_mib = 8);
	struct fake_cgroup *pod = crowded_pod(fake), *warm = fake_cgroup(fake, pod);
	unsigned int early = moves(fake, pod, 20000), late;

	fake_play(fake, 50 * FAKE_S);
	late = moves(fake, pod, 80000);
	KUNIT_EXPECT_GE(test, early, 3);
	KUNIT_EXPECT_GE(test, late, 1);
	KUNIT_EXPECT_LT(test, late, early);

	/* A warm open is a new reason. */
	fake_run(fake, warm, FAKE_TOUCH, FAKE_MIB);
	fake_watch(fake, warm, false);
	KUNIT_EXPECT_GE(test, moves(fake, pod, 20000), 3);
}

static void few_leases_are_all_needed_for_turns(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = CQM_ROOMY - 1, .cache_mib = 8);

	KUNIT_EXPECT_EQ(test, moves(fake, crowded_pod(fake), 10000), 0);
}

static void a_crowd_leaves_a_lease_for_a_newcomer_if_occupancy_is_read(struct kunit *test)
{
	for (int i = 0; i < 4; i++) {
		bool gauges = i & 1, roomy = i & 2;
		struct fake *fake = FAKE(test, .limit = CQM_ROOMY - !roomy);

		fake->core.nr_gauges = gauges;
		for (int n = 0; n < 20; n++)
			fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, FAKE_MIB / 4, 50);
		fake_play(fake, 20 * FAKE_S);
		KUNIT_EXPECT_EQ(test, list_count_nodes(&fake->core.pools[0].resting),
				gauges && roomy);
	}
}

/* Lines on a crowded node's leases stay, so a clean one has to be taken from somebody. */
static void a_kept_heir_takes_a_clean_lease_from_one_that_is_far_lighter(struct kunit *test)
{
	for (int light = 0; light < 2; light++) {
		struct fake *fake = FAKE(test, .limit = 1);
		struct fake_cgroup *a = heir(fake, 4 * FAKE_MIB);

		fake->core.nr_gauges = 0;
		cqm_set_period(&fake->core, 600 * FAKE_S);
		cqm_set_limit(&fake->core, CQM_ROOMY);
		fake_pace(fake, a, FAKE_BYPASS, 100 * FAKE_MIB, 50);
		for (int i = 1; i < CQM_ROOMY; i++)
			fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS,
				  (light ? 5 : 60) * FAKE_MIB, 50);
		fake_watched(fake, NULL);
		fake_play(fake, 5 * FAKE_S);

		fake->core.nr_gauges = 1;
		KUNIT_EXPECT_EQ(test, moves(fake, a, 2000), light);
	}
}

static void a_turn_is_not_worth_a_move(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a = heir(fake, 4 * FAKE_MIB), *loud;

	fake->core.nr_gauges = 0;
	cqm_set_period(&fake->core, 600 * FAKE_S);
	fake_pace(fake, a, FAKE_BYPASS, 0, 50);
	fake->core.config.limit = 2;
	loud = heir(fake, 4 * FAKE_MIB);
	fake_pace(fake, loud, FAKE_BYPASS, 100 * FAKE_MIB, 50);
	fake->core.config.limit = CQM_ROOMY;
	for (int i = 0; i < 12; i++)
		fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, FAKE_MIB / 4, 50);
	fake_play(fake, 20 * FAKE_S);

	fake->core.nr_gauges = 1;
	KUNIT_EXPECT_EQ(test, moves(fake, a, 2000), 0);
	KUNIT_EXPECT_EQ(test, cqm_occupancy(&fake->core, fake_held(loud)), 0);
}

static void in_a_crowd_the_root_goes_back_as_soon_as_its_rmid_has_drained(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = CQM_ROOMY, .nodes = 2);
	struct fake_cgroup *a = open_warm(fake, 4 * FAKE_MIB);

	fake_run(fake, fake->root, FAKE_TOUCH, fake->core.config.threshold);
	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 2000), 1);
	for (int i = 0; i < 12; i++)
		fake_pace(fake, fake_watched(fake, NULL), FAKE_BYPASS, FAKE_MIB, 50);

	/* Its own lines are still too many. */
	fake_run(fake, a, FAKE_STREAM, 31 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 3000), 0);
	fake_flush(fake);
	KUNIT_EXPECT_EQ(test, moves(fake, fake->root, 1000), 1);
	KUNIT_EXPECT_EQ(test, fake_held(fake->root)->id, 0);
}

static void a_lender_is_not_moved_for_its_own_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *pod = fake_watched(fake, NULL);

	fake_run(fake, fake_watched(fake, pod), FAKE_TOUCH, FAKE_LINE);
	cqm_sweep(&fake->core);
	fake_run(fake, pod, FAKE_TOUCH, 4 * FAKE_MIB);
	fake->core.config.limit = 4;
	KUNIT_EXPECT_EQ(test, moves(fake, pod, 3000), 0);
}

static void lines_that_put_traffic_in_doubt_are_worth_a_move(struct kunit *test)
{
	/* The other lease is of use only if it has too few to do the same. */
	for (int more = 0; more < 2; more++) {
		struct fake *fake = FAKE(test, .limit = 2);
		struct fake_cgroup *other = fake_watched(fake, NULL);
		struct fake_cgroup *a = heir(fake, 3 * CQM_FEW_LINES);

		fake_run(fake, other, FAKE_TOUCH, CQM_FEW_LINES + more * FAKE_LINE);
		fake_unwatch(fake, other);
		cqm_set_limit(&fake->core, 2);
		KUNIT_EXPECT_EQ(test, cqm_occupancy(&fake->core, fake_held(a)),
				(more ? 3 : 1) * CQM_FEW_LINES);
	}
}

static void the_spare_lease_is_not_given_to_the_queue(struct kunit *test)
{
	for (int waiting = 2; waiting <= 4; waiting++) {
		struct fake *fake = FAKE(test, .limit = CQM_ROOMY);
		struct fake_cgroup *a[CQM_ROOMY + 4];

		for (int i = 0; i < ARRAY_SIZE(a); i++)
			a[i] = fake_watched(fake, NULL);
		for (int i = 0; i < 3; i++)
			cqm_revoke(&fake->core, a[i]->monr->slots);
		for (int i = 0; i < waiting; i++)
			fake_run(fake, a[CQM_ROOMY + i], FAKE_BYPASS, FAKE_LINE);
		cqm_sweep(&fake->core);
		cqm_rebalance(&fake->core, fake->core.pools);
		KUNIT_EXPECT_EQ(test, list_count_nodes(&fake->core.pools[0].resting), 1);
	}
}

static struct kunit_case renewal_test_cases[] = {
	KUNIT_CASE(a_busy_heir_is_moved_once_if_occupancy_is_read),
	KUNIT_CASE(a_few_lines_are_not_worth_a_move),
	KUNIT_CASE(one_that_cannot_move_does_not_hold_up_the_next),
	KUNIT_CASE(the_root_moves_once_for_a_run_of_warm_opens),
	KUNIT_CASE(the_root_keeps_no_lease_in_a_cache_that_goes_offline),
	KUNIT_CASE(a_small_prior_does_not_move_the_root),
	KUNIT_CASE(the_root_gives_its_lease_up_when_it_has_no_need_or_another_has),
	KUNIT_CASE(moves_that_do_not_help_grow_rarer),
	KUNIT_CASE(few_leases_are_all_needed_for_turns),
	KUNIT_CASE(a_crowd_leaves_a_lease_for_a_newcomer_if_occupancy_is_read),
	KUNIT_CASE(a_kept_heir_takes_a_clean_lease_from_one_that_is_far_lighter),
	KUNIT_CASE(a_turn_is_not_worth_a_move),
	KUNIT_CASE(in_a_crowd_the_root_goes_back_as_soon_as_its_rmid_has_drained),
	KUNIT_CASE(a_lender_is_not_moved_for_its_own_lines),
	KUNIT_CASE(lines_that_put_traffic_in_doubt_are_worth_a_move),
	KUNIT_CASE(the_spare_lease_is_not_given_to_the_queue),
	{}
};

static struct kunit_suite renewal_suite = {
	.name		= "intel_cqm_renewal",
	.test_cases	= renewal_test_cases,
};

kunit_test_suite(renewal_suite);
