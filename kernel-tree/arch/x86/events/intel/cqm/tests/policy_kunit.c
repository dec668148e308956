// SPDX-License-Identifier: GPL-2.0
/*
 * Who keeps a lease, who takes turns, and when
 *
 * There are too few leases here for hunts. The loads leave no lines, unless a
 * case says so.
 */

#include "fake.h"

static struct fake_cgroup *loaded(struct fake *fake, struct fake_cgroup *parent, u64 mib)
{
	struct fake_cgroup *cgroup = fake_watched(fake, parent);

	/* A weight has to come from all traffic, not only the local. */
	cgroup->remote = true;
	fake_pace(fake, cgroup, FAKE_BYPASS, mib * FAKE_MIB, 50);
	return cgroup;
}

static void add(struct fake *fake, struct fake_cgroup **cgroups, unsigned int nr, u64 mib)
{
	for (unsigned int i = 0; i < nr; i++)
		cgroups[i] = loaded(fake, NULL, mib);
}

static unsigned int nr_holding(struct fake_cgroup **cgroups, unsigned int nr)
{
	unsigned int holding = 0;

	while (nr--)
		holding += !!fake_held(cgroups[nr]);
	return holding;
}

/* For how much of some seconds, in percent, do these cgroups hold a lease? */
static unsigned int share(struct fake *fake, struct fake_cgroup **cgroups, unsigned int nr,
			  unsigned int seconds)
{
	unsigned int sum = 0;

	for (unsigned int i = 0; i < 10 * seconds; i++) {
		fake_play(fake, 100 * FAKE_MS);
		sum += nr_holding(cgroups, nr);
	}
	return 10 * sum / (nr * seconds);
}

static const struct period {
	const char	*name;
	unsigned int	ms;
} periods[] = { { "short", 100 }, { "about a sweep", 1230 }, { "long", 3300 } };

KUNIT_ARRAY_PARAM_DESC(period, periods, name);

static void equals_take_turns_of_one_period(struct kunit *test)
{
	unsigned int period_ms = ((const struct period *)test->param_value)->ms;
	struct fake *fake = FAKE(test, .limit = 3);
	unsigned int steps[9] = {};
	struct fake_cgroup *a[9];

	cqm_set_period(&fake->core, period_ms * FAKE_MS);
	add(fake, a, 9, 4);
	fake_play(fake, 6 * period_ms * FAKE_MS + FAKE_S);

	/* In a round each has one turn, and no lease is idle. */
	for (unsigned int ms = 0; ms < 3 * period_ms; ms += 10) {
		fake_play(fake, 10 * FAKE_MS);
		KUNIT_ASSERT_EQ(test, nr_holding(a, 9), 3);
		for (int i = 0; i < 9; i++)
			steps[i] += !!fake_held(a[i]);
	}
	for (int i = 0; i < 9; i++)
		KUNIT_EXPECT_LE(test, abs_diff(10 * steps[i], period_ms), 10);
}

static void a_shorter_period_takes_effect_at_once(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a[2];

	cqm_set_period(&fake->core, 60 * FAKE_S);
	add(fake, a, 2, 4);
	fake_play(fake, 10 * FAKE_S);
	KUNIT_EXPECT_NULL(test, fake_held(a[1]));

	fake->now += 4 * FAKE_S;
	cqm_set_period(&fake->core, 12 * FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(a[1]));
}

static void the_heaviest_keep_all_leases_but_two(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 6);
	struct fake_cgroup *quiet[16], *loud[6];

	add(fake, quiet, 16, 1);
	for (int i = 0; i < 6; i++)
		loud[i] = loaded(fake, NULL, i < 2 ? 20 + i : 20 * i + 10);
	fake_play(fake, 25 * FAKE_S);

	KUNIT_EXPECT_EQ(test, share(fake, &loud[2], 4, 12), 100);
	KUNIT_EXPECT_LT(test, share(fake, &loud[1], 1, 22), 25);
	KUNIT_EXPECT_GE(test, share(fake, quiet, 16, 11), 100 * 2 / 18 - 2);
}

static void a_load_near_the_average_is_not_kept(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a = loaded(fake, NULL, 15), *rest[11];

	add(fake, rest, 11, 10);
	fake_play(fake, 15 * FAKE_S);
	KUNIT_EXPECT_LT(test, share(fake, &a, 1, 15), 50);

	fake_pace(fake, a, FAKE_BYPASS, 60 * FAKE_MIB, 50);
	fake_play(fake, 15 * FAKE_S);
	KUNIT_EXPECT_EQ(test, share(fake, &a, 1, 10), 100);
}

static void a_kept_lease_changes_hands_only_for_a_clear_lead(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *rival = loaded(fake, NULL, 1), *quiet[8];
	struct fake_cgroup *first = loaded(fake, NULL, 100);

	add(fake, quiet, 8, 1);
	fake_play(fake, 10 * FAKE_S);
	fake_pace(fake, rival, FAKE_BYPASS, 105 * FAKE_MIB, 50);
	KUNIT_EXPECT_EQ(test, share(fake, &first, 1, 40), 100);

	fake_pace(fake, rival, FAKE_BYPASS, 190 * FAKE_MIB, 50);
	fake_play(fake, 30 * FAKE_S);
	KUNIT_EXPECT_EQ(test, share(fake, &rival, 1, 10), 100);
}

static void lines_keep_a_lease_while_somebody_reads_occupancy(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *small = fake_watched(fake, NULL), *large = fake_watched(fake, NULL);
	struct fake_cgroup *rest[8], *rival;

	fake_run(fake, small, FAKE_TOUCH, 2 * FAKE_MIB);
	fake_run(fake, large, FAKE_TOUCH, 8 * FAKE_MIB);
	fake_sleep(fake, 60 * FAKE_S);
	add(fake, rest, 8, 1);
	fake_play(fake, 3 * FAKE_S);
	KUNIT_EXPECT_EQ(test, share(fake, &small, 1, 5), 0);

	/* Traffic can be measured again later, and lines cannot. */
	rival = loaded(fake, NULL, 18);
	KUNIT_EXPECT_EQ(test, share(fake, &large, 1, 40), 100);
	fake_unwatch(fake, rival);

	fake->core.nr_gauges = 0;
	fake_play(fake, 3 * FAKE_S);
	KUNIT_EXPECT_NULL(test, fake_held(large));
}

static void only_many_lines_of_its_own_keep_a_lease_among_the_loud(struct kunit *test)
{
	static const u64 own[] = { CQM_FEW_LINES, CQM_FEW_LINES + FAKE_LINE };

	for (int i = 0; i < ARRAY_SIZE(own); i++) {
		struct fake *fake = FAKE(test, .limit = 1);
		struct fake_cgroup *a = fake_watched(fake, NULL), *rest[6];

		fake_run(fake, a, FAKE_TOUCH, FAKE_MIB / 8);
		fake_unwatch(fake, a);
		a = fake_watched(fake, NULL);
		fake_run(fake, a, FAKE_TOUCH, own[i]);
		cqm_set_limit(&fake->core, 3);
		add(fake, rest, 6, 20);
		KUNIT_EXPECT_EQ(test, share(fake, &a, 1, 10) == 100, i);
	}
}

static void an_idle_holder_gets_a_second_to_start(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *idle, *busy;

	cqm_set_period(&fake->core, 60 * FAKE_S);
	idle = fake_watched(fake, NULL);
	busy = loaded(fake, NULL, 4);
	fake_play(fake, 900 * FAKE_MS);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(idle));
	fake_play(fake, FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(busy));
}

static void a_holder_that_has_just_started_is_not_idle(struct kunit *test)
{
	/* Its start is seen on the CPU if the figures are fresh, and else by a new reading. */
	for (int stale = 0; stale < 2; stale++) {
		struct fake *fake = FAKE(test, .limit = 3);
		struct fake_cgroup *a[4];

		for (int i = 0; i < 4; i++)
			a[i] = fake_watched(fake, NULL);
		fake_sleep(fake, 3 * FAKE_S);
		fake_run(fake, a[3], FAKE_BYPASS, FAKE_LINE);
		cqm_sweep(&fake->core);

		fake_run(fake, a[2], FAKE_BYPASS, 100 * FAKE_MIB);
		fake->now += stale * 500 * FAKE_MS;
		cqm_tick(&fake->core);
		KUNIT_EXPECT_NOT_NULL(test, fake_held(a[2]));
		KUNIT_EXPECT_NOT_NULL(test, fake_held(a[3]));
		KUNIT_EXPECT_EQ(test, fake_figure(fake, a[2], CQM_TOTAL).count,
				stale * 100 * FAKE_MIB);
	}
}

static void turns_end_only_for_those_that_wait(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a[4], *idle[4];

	for (int i = 0; i < 4; i++)
		a[i] = loaded(fake, NULL, 10 + i);
	for (int i = 0; i < 4; i++)
		idle[i] = fake_watched(fake, NULL);
	KUNIT_EXPECT_EQ(test, share(fake, a, 4, 5), 100);

	/* It is served soon after it is seen, at the cost of the lightest alone. */
	fake_run(fake, idle[2], FAKE_BYPASS, FAKE_MIB);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now);
	fake_play(fake, 50 * FAKE_MS);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(idle[2]));
	KUNIT_EXPECT_EQ(test, nr_holding(&a[1], 3), 3);
	KUNIT_EXPECT_LT(test, a[1]->monr->slots[0].since, 2 * FAKE_S);
}

static void one_that_has_just_had_a_turn_is_in_no_hurry(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a[3];

	add(fake, a, 3, 0);
	for (int i = 0; i < 3; i++)
		a[i]->every_ms = 0;
	fake_sleep(fake, 2 * FAKE_S);

	for (int i = 0; i < 2; i++) {
		cqm_revoke(&fake->core, a[i]->monr->slots);
		fake_sleep(fake, i * 2 * FAKE_S);
		cqm_rebalance(&fake->core, fake->core.pools);
		fake_run(fake, a[i], FAKE_BYPASS, FAKE_MIB);
		cqm_sweep(&fake->core);
		fake_sleep(fake, 50 * FAKE_MS);
		KUNIT_EXPECT_EQ(test, !!fake_held(a[i]), i);
	}
}

static void a_lease_that_is_given_up_is_soon_passed_on(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a[5];

	cqm_set_period(&fake->core, 60 * FAKE_S);
	add(fake, a, 5, 4);
	fake_play(fake, 2100 * FAKE_MS);

	fake_unwatch(fake, a[0]);
	fake_play(fake, FAKE_S);
	KUNIT_EXPECT_EQ(test, nr_holding(&a[1], 4), 2);

	cqm_recall(&fake->core, 1);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now);
	fake_play(fake, 50 * FAKE_MS);
	KUNIT_EXPECT_EQ(test, nr_holding(&a[1], 4), 2);
}

static void only_a_cold_start_jumps_the_queue(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a[4], *warm = fake_cgroup(fake, NULL), *cold;

	add(fake, a, 4, 4);
	fake_run(fake, warm, FAKE_BYPASS, FAKE_MIB);
	fake_play(fake, 300 * FAKE_MS);
	fake_unwatch(fake, a[0]);
	fake_watch(fake, warm, false);
	KUNIT_EXPECT_NULL(test, fake_held(warm));
	cold = fake_watched(fake, NULL);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(cold));

	/* So do tasks that are about to run in a group. */
	cold->group = fake_mkdir(fake);
	fake_unwatch(fake, a[1]);
	cqm_monr_expect(&fake->core, cold->monr, cold->group);
	KUNIT_EXPECT_NE(test, fake_run(fake, cold, FAKE_BYPASS, 0), cold->group);
}

static void an_open_wakes_the_worker_only_if_it_gets_no_lease(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);

	fake_watched(fake, NULL);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now + FAKE_S / 2);
	fake_watched(fake, NULL);
	KUNIT_EXPECT_LT(test, cqm_next_tick(&fake->core), fake->now + FAKE_S / 10);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now);
}

static void a_top_keeps_a_lease_however_quiet(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *loud[6], *top, *inner;

	cqm_set_period(&fake->core, 3 * FAKE_S);
	for (int i = 0; i < 6; i++)
		loud[i] = loaded(fake, NULL, i ? 10 : 200);
	fake_play(fake, 500 * FAKE_MS);

	/* It does not wait for a turn to end. */
	top = fake_watched(fake, fake_cgroup(fake, NULL));
	inner = fake_watched(fake, top);
	loaded(fake, inner, 1);
	fake_play(fake, 50 * FAKE_MS);
	KUNIT_EXPECT_EQ(test, share(fake, &top, 1, 20), 100);
	KUNIT_EXPECT_EQ(test, share(fake, &inner, 1, 5), 0);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, top, CQM_TOTAL));
	KUNIT_EXPECT_GT(test, share(fake, loud, 6, 5), 15);
}

static void tops_leave_leases_for_what_is_in_them(struct kunit *test)
{
	/* One top with the only lease, and four with four. */
	for (int nr = 1; nr <= 4; nr += 3) {
		struct fake *fake = FAKE(test, .limit = nr);
		struct fake_cgroup *tops[4], *children[4];

		for (int i = 0; i < nr; i++)
			tops[i] = fake_watched(fake, NULL);
		for (int i = 0; i < nr; i++)
			children[i] = loaded(fake, tops[i], 10);
		fake_play(fake, 4 * FAKE_S);
		KUNIT_EXPECT_EQ(test, share(fake, children, nr, 5), 100);
	}
}

static void a_cache_that_comes_back_gets_its_leases_at_once(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2, .pools = 2);
	struct fake_cgroup *a, *b[3];

	fake_set_online(fake, 0, false);
	a = fake_watched(fake, NULL);
	KUNIT_EXPECT_NULL(test, fake_held(a));
	fake_set_online(fake, 0, true);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(a));

	/* While it is away the other goes on, and no lease is kept for its sake. */
	for (int i = 0; i < 3; i++) {
		b[i] = loaded(fake, NULL, 4);
		b[i]->pool = 1;
	}
	fake_sleep(fake, 100 * FAKE_MS);
	fake_set_online(fake, 0, false);
	KUNIT_EXPECT_GT(test, share(fake, &b[2], 1, 10), 0);

	for (int i = 0; i < 3; i++) {
		b[i]->every_ms = 0;
		fake_unwatch(fake, b[i]);
	}
	fake_sleep(fake, 3 * FAKE_S);
	KUNIT_EXPECT_EQ(test, fake->core.nr_leased, 1);
}

static void a_removed_groups_leases_are_soon_passed_on(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b;
	u32 group = fake_mkdir(fake);

	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now);
	cqm_monr_expect(&fake->core, a->monr, group);
	b = fake_watched(fake, NULL);
	fake_sleep(fake, 100 * FAKE_MS);
	KUNIT_EXPECT_NULL(test, fake_held(b));

	fake_rmdir(fake, group);
	KUNIT_EXPECT_GT(test, cqm_next_tick(&fake->core), fake->now);
	fake_sleep(fake, 50 * FAKE_MS);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(b));
}

static u64 coarse_clock(struct cqm_core *core)
{
	return container_of(core, struct fake, core)->now;
}

/* fake_sleep() fails the case if a tick leaves undone what was due. */
static void a_tick_that_is_on_time_ends_the_turn(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a[3];
	static struct cqm_ops ops;
	u64 end;

	add(fake, a, 3, 4);
	fake_play(fake, 2 * FAKE_S);
	ops = *fake->core.ops;
	ops.clock = coarse_clock;
	fake->core.ops = &ops;

	for (int turn = 0; turn < 4; turn++) {
		struct cqm_slot *holder = fake->core.pools[0].by_id[1]->holder;

		KUNIT_ASSERT_NOT_NULL(test, holder);
		end = holder->since + fake->core.config.period;
		fake_play(fake, cqm_less(end, fake->now + 20 * FAKE_MS));
		fake_sleep(fake, end - fake->now);
		KUNIT_EXPECT_NULL(test, holder->held);
	}
}

static void a_monr_that_is_watched_again_is_not_waiting(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *holder = fake_watched(fake, NULL), *a = fake_watched(fake, NULL);

	fake_watched(fake, a);
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	cqm_sweep(&fake->core);
	fake_unwatch(fake, a);
	fake_watch(fake, a, false);
	fake_sleep(fake, 3 * FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(holder));
}

static void on_a_large_machine_a_sixteenth_are_left_for_turns(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 48);
	struct fake_cgroup *loud[46], *quiet[18];
	unsigned int kept = 0;

	fake->core.nr_gauges = 0;
	add(fake, loud, 46, 4);
	add(fake, quiet, 18, 0);
	fake_play(fake, 2500 * FAKE_MS);
	for (int i = 0; i < 46; i++)
		kept += loud[i]->monr->slots[0].kept;
	KUNIT_EXPECT_EQ(test, kept, 48 - 48 / 16);
}

static void a_lease_that_rests_counts_against_the_turns_that_end(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a[6];

	for (int i = 0; i < 6; i++)
		a[i] = fake_watched(fake, NULL);
	fake_sleep(fake, 3 * FAKE_S);
	cqm_revoke(&fake->core, a[0]->monr->slots);
	fake_run(fake, a[5], FAKE_BYPASS, FAKE_MIB);
	fake_sleep(fake, FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(a[5]));
	KUNIT_EXPECT_EQ(test, nr_holding(&a[1], 3), 3);
}

static void a_crowd_wakes_the_worker_a_few_times_a_second(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *a[3];

	/* A lease that comes ready must not wait for a long period. */
	cqm_set_period(&fake->core, 60 * FAKE_S);
	add(fake, a, 3, 4);
	fake_play(fake, 2 * FAKE_S);
	fake->nr_ticks = 0;
	fake_play(fake, 10 * FAKE_S);
	KUNIT_EXPECT_GT(test, fake->nr_ticks, 15);
	KUNIT_EXPECT_LT(test, fake->nr_ticks, 40);
}

static void one_that_loses_its_lease_is_not_kept(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 3);
	struct fake_cgroup *loud = loaded(fake, NULL, 100), *quiet[4];

	add(fake, quiet, 4, 1);
	fake_play(fake, 3 * FAKE_S);
	KUNIT_ASSERT_TRUE(test, loud->monr->slots[0].kept);
	cqm_revoke(&fake->core, loud->monr->slots);
	KUNIT_EXPECT_FALSE(test, loud->monr->slots[0].kept);
}

static struct kunit_case policy_test_cases[] = {
	KUNIT_CASE_PARAM(equals_take_turns_of_one_period, period_gen_params),
	KUNIT_CASE(a_shorter_period_takes_effect_at_once),
	KUNIT_CASE(the_heaviest_keep_all_leases_but_two),
	KUNIT_CASE(a_load_near_the_average_is_not_kept),
	KUNIT_CASE(a_kept_lease_changes_hands_only_for_a_clear_lead),
	KUNIT_CASE(lines_keep_a_lease_while_somebody_reads_occupancy),
	KUNIT_CASE(only_many_lines_of_its_own_keep_a_lease_among_the_loud),
	KUNIT_CASE(an_idle_holder_gets_a_second_to_start),
	KUNIT_CASE(a_holder_that_has_just_started_is_not_idle),
	KUNIT_CASE(turns_end_only_for_those_that_wait),
	KUNIT_CASE(one_that_has_just_had_a_turn_is_in_no_hurry),
	KUNIT_CASE(a_lease_that_is_given_up_is_soon_passed_on),
	KUNIT_CASE(only_a_cold_start_jumps_the_queue),
	KUNIT_CASE(an_open_wakes_the_worker_only_if_it_gets_no_lease),
	KUNIT_CASE(a_top_keeps_a_lease_however_quiet),
	KUNIT_CASE(tops_leave_leases_for_what_is_in_them),
	KUNIT_CASE(a_cache_that_comes_back_gets_its_leases_at_once),
	KUNIT_CASE(a_removed_groups_leases_are_soon_passed_on),
	KUNIT_CASE(a_tick_that_is_on_time_ends_the_turn),
	KUNIT_CASE(a_monr_that_is_watched_again_is_not_waiting),
	KUNIT_CASE(on_a_large_machine_a_sixteenth_are_left_for_turns),
	KUNIT_CASE(a_lease_that_rests_counts_against_the_turns_that_end),
	KUNIT_CASE(a_crowd_wakes_the_worker_a_few_times_a_second),
	KUNIT_CASE(one_that_loses_its_lease_is_not_kept),
	{}
};

static struct kunit_suite policy_suite = {
	.name		= "intel_cqm_policy",
	.test_cases	= policy_test_cases,
};

kunit_test_suite(policy_suite);
