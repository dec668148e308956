// SPDX-License-Identifier: GPL-2.0
/*
 * Idle borrowers are passed over, and lose nothing by it
 */

#include "fake.h"

#define LEASES	2
#define NR_IDLE	6

/* A pod and a busy child hold the leases. */
struct scene {
	struct fake		*fake;
	struct cqm_pool		*pool;
	struct fake_cgroup	*pod;
	struct fake_cgroup	*busy;
	struct fake_cgroup	*idle[NR_IDLE];
};

static struct scene scene_create(struct kunit *test)
{
	struct scene s = { FAKE(test, .limit = LEASES, .cache_mib = 8) };

	s.pool = s.fake->core.pools;
	s.pod = fake_watched(s.fake, NULL);
	s.busy = fake_watched(s.fake, s.pod);
	for (int i = 0; i < NR_IDLE; i++)
		s.idle[i] = fake_watched(s.fake, s.pod);
	s.fake->core.config.period = 600 * FAKE_S;
	fake_pace(s.fake, s.busy, FAKE_BYPASS, FAKE_MIB, 100);
	fake_play(s.fake, 2 * FAKE_S);
	KUNIT_ASSERT_EQ(test, s.pool->nr_dormant, NR_IDLE);
	return s;
}

static bool dormant(struct fake *fake, struct fake_cgroup *cgroup)
{
	fake_check(fake);
	return cqm_is_dormant(cqm_slot_find(cgroup->monr, fake->core.pools, cgroup->group));
}

static void a_reading_sees_only_those_that_are_awake(struct kunit *test)
{
	struct scene s = scene_create(test);

	/* The root, the pod and the busy child; the root's claim and the pod's. */
	KUNIT_EXPECT_EQ(test, list_count_nodes(&s.pool->awake), 3);
	KUNIT_EXPECT_EQ(test, list_count_nodes(&fake_held(s.pod)->claims), 2);
	KUNIT_EXPECT_TRUE(test, s.pool->crowded);
}

static void one_that_runs_is_in_the_next_reading(struct kunit *test)
{
	struct scene s = scene_create(test);

	fake_run(s.fake, s.idle[1], FAKE_TOUCH, FAKE_MIB);
	KUNIT_EXPECT_TRUE(test, fake_exact(s.fake, s.idle[1], CQM_TOTAL));
	KUNIT_EXPECT_TRUE(test, fake_exact(s.fake, s.idle[2], CQM_TOTAL));
	KUNIT_EXPECT_TRUE(test, s.idle[1]->monr->slots[0].waiting);
	KUNIT_EXPECT_FALSE(test, s.idle[1]->monr->slots[0].passed_over);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, NR_IDLE - 1);
}

static const struct cqm_ops *real_ops;
static struct fake_cgroup *racer;

/* Between steps B and C, or between the alarm and its barrier. */
static void run_after_mark(struct cqm_core *core, unsigned int pool)
{
	core->ops = real_ops;
	core->ops->mark(core, pool);
	fake_run(container_of(core, struct fake, core), racer, FAKE_BYPASS, FAKE_MIB);
}

static void race(struct fake *fake, struct fake_cgroup *cgroup)
{
	static struct cqm_ops ops;

	real_ops = fake->core.ops;
	ops = *real_ops;
	ops.mark = run_after_mark;
	racer = cgroup;
	fake->core.ops = &ops;
}

static void one_that_starts_during_a_reading_is_in_it(struct kunit *test)
{
	struct scene s = scene_create(test);

	race(s.fake, s.idle[1]);
	cqm_read_rmid(&s.fake->core, fake_held(s.pod));
	KUNIT_EXPECT_EQ(test, fake_figure(s.fake, s.idle[1], CQM_TOTAL).min, FAKE_MIB);
}

static void one_that_has_run_or_is_on_a_cpu_stays_awake(struct kunit *test)
{
	struct scene s = scene_create(test);

	cqm_slots_rouse(s.pool, true);
	fake_run(s.fake, s.idle[0], FAKE_BYPASS, FAKE_MIB);
	fake_switch(s.fake, 0, 1, s.idle[1]);
	s.idle[1]->monr->slots[0].claim->ran = false;
	race(s.fake, s.idle[2]);
	cqm_slots_lull(&s.fake->core, s.pool);
	for (int i = 0; i < NR_IDLE; i++)
		KUNIT_EXPECT_EQ(test, dormant(s.fake, s.idle[i]), i > 2);
}

static void a_pause_is_not_enough_nor_is_it_while_lines_are_left(struct kunit *test)
{
	struct scene s = scene_create(test);

	fake_run(s.fake, s.idle[0], FAKE_BYPASS, FAKE_LINE);
	cqm_sweep(&s.fake->core);
	cqm_sweep(&s.fake->core);
	fake_run(s.fake, s.idle[1], FAKE_TOUCH, FAKE_LINE);
	fake_play(s.fake, 9 * FAKE_S);
	KUNIT_EXPECT_FALSE(test, dormant(s.fake, s.idle[0]));
	fake_play(s.fake, 3 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, dormant(s.fake, s.idle[0]));
	KUNIT_EXPECT_FALSE(test, s.idle[0]->monr->slots[0].waiting);
	KUNIT_EXPECT_FALSE(test, dormant(s.fake, s.idle[1]));

	fake_flush(s.fake);
	fake_play(s.fake, 2 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, dormant(s.fake, s.idle[1]));
}

static void they_follow_their_lender(struct kunit *test)
{
	struct scene s = scene_create(test);

	/* This one has set the alarm, and nobody has looked yet. */
	fake_run(s.fake, s.idle[0], FAKE_BYPASS, FAKE_MIB);
	cqm_revoke(&s.fake->core, s.pod->monr->slots);
	KUNIT_EXPECT_EQ(test, fake_run(s.fake, s.idle[1], FAKE_BYPASS, FAKE_MIB), 0);
	KUNIT_EXPECT_TRUE(test, fake_exact(s.fake, s.idle[0], CQM_TOTAL));
	KUNIT_EXPECT_TRUE(test, fake_exact(s.fake, s.idle[2], CQM_TOTAL));
	fake_check(s.fake);
}

static void they_get_leases_once_all_fit(struct kunit *test)
{
	struct scene s = scene_create(test);

	for (int i = 1; i < NR_IDLE; i++)
		fake_unwatch(s.fake, s.idle[i]);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, 1);
	s.pool->rebalance_at = 0;
	s.fake->core.config.limit = LEASES + 1;
	cqm_tick(&s.fake->core);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(s.idle[0]));
	fake_check(s.fake);
}

static void one_that_becomes_a_parent_stays_awake(struct kunit *test)
{
	struct scene s = scene_create(test);

	fake_watched(s.fake, s.idle[0]);
	fake_play(s.fake, 2 * FAKE_S);
	KUNIT_EXPECT_FALSE(test, dormant(s.fake, s.idle[0]));
}

static void a_closed_childs_lines_are_left_to_a_dormant_parent(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *child = fake_watched(s.fake, s.idle[0]);

	fake_run(s.fake, child, FAKE_TOUCH, FAKE_MIB);
	cqm_monr_get(child->monr);
	fake_unwatch(s.fake, child);
	fake_play(s.fake, 2 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, dormant(s.fake, s.idle[0]));

	cqm_monr_put(&s.fake->core, child->monr);
	KUNIT_EXPECT_TRUE(test, fake_exact(s.fake, s.idle[0], CQM_OCCUPANCY));
	fake_check(s.fake);
}

/* It is dormant, and has dirty lines from before it was watched. */
static struct fake_cgroup *warm_sleeper(struct kunit *test, struct scene *s)
{
	struct fake_cgroup *warm = fake_cgroup(s->fake, s->pod);

	fake_run(s->fake, warm, FAKE_DIRTY, 4 * FAKE_MIB);
	fake_watch(s->fake, warm, false);
	fake_play(s->fake, 2 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, dormant(s->fake, warm));
	KUNIT_EXPECT_FALSE(test, fake_counted(s->fake, warm));
	return warm;
}

static void a_prior_goes_on_falling(struct kunit *test)
{
	for (int roused = 0; roused < 2; roused++) {
		struct scene s = scene_create(test);
		struct fake_cgroup *warm = warm_sleeper(test, &s);
		struct fake_reader reader = fake_open(s.fake, warm, CQM_TOTAL);

		fake_run(s.fake, s.busy, FAKE_STREAM, 8 * FAKE_MIB);
		cqm_sweep(&s.fake->core);
		if (roused)
			cqm_slot_rouse(warm->monr->slots);
		fake_read(s.fake, &reader);
		KUNIT_EXPECT_EQ(test, reader.interval.max, 4 * FAKE_MIB);
		KUNIT_EXPECT_TRUE(test, fake_counted(s.fake, warm));
	}
}

static void a_new_prior_stands_until_the_next_sweep(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *warm = s.idle[0];

	cqm_monr_get(warm->monr);
	fake_unwatch(s.fake, warm);
	fake_run(s.fake, warm, FAKE_DIRTY, 4 * FAKE_MIB);
	fake_watch(s.fake, warm, false);
	cqm_monr_put(&s.fake->core, warm->monr);
	KUNIT_EXPECT_GE(test, fake_figure(s.fake, warm, CQM_OCCUPANCY).prior, 4 * FAKE_MIB);
}

static void one_that_wakes_is_weighed_by_what_it_does_then(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.idle[0]->monr->slots;
	struct cqm_rmid *rmid = fake_held(s.busy);

	slot->heat = 100 * FAKE_MIB;
	slot->peak = 100 * FAKE_MIB;
	fake_play(s.fake, 20 * FAKE_S);
	cqm_sweep(&s.fake->core);
	cqm_slot_rouse(slot);
	cqm_revoke(&s.fake->core, s.busy->monr->slots);
	cqm_grant(&s.fake->core, slot, rmid);

	fake_run(s.fake, s.idle[0], FAKE_BYPASS, FAKE_MIB);
	cqm_sweep(&s.fake->core);
	fake_expect_within(test, cqm_slot_rate(&s.fake->core, slot), FAKE_MIB, 1);
}

static void a_group_can_go_while_its_slots_are_dormant(struct kunit *test)
{
	struct scene s = scene_create(test);
	u32 group = fake_mkdir(s.fake);

	s.idle[0]->group = group;
	cqm_slot_get(&s.fake->core, s.idle[0]->monr, s.pool, group);
	fake_play(s.fake, 2 * FAKE_S);
	KUNIT_EXPECT_TRUE(test, dormant(s.fake, s.idle[0]));
	fake_rmdir(s.fake, group);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, NR_IDLE);
	fake_check(s.fake);
}

static void they_are_searched_only_after_an_alarm(struct kunit *test)
{
	struct scene s = scene_create(test);

	fake_run(s.fake, s.idle[0], FAKE_BYPASS, 0);
	cqm_slots_rouse(s.pool, false);
	KUNIT_EXPECT_FALSE(test, s.pool->alarm);
	KUNIT_EXPECT_EQ(test, s.idle[0]->monr->slots[0].heat, 0);

	s.idle[1]->monr->slots[0].claim->ran = CQM_WOKE;
	cqm_slots_rouse(s.pool, false);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, NR_IDLE - 1);
}

static void an_idle_holder_stays_awake(struct kunit *test)
{
	struct scene s = scene_create(test);

	s.busy->every_ms = 0;
	fake_play(s.fake, 15 * FAKE_S);
	KUNIT_EXPECT_NOT_NULL(test, fake_held(s.busy));
	KUNIT_EXPECT_FALSE(test, dormant(s.fake, s.busy));
}

static void as_many_as_there_are_leases_are_roused(struct kunit *test)
{
	struct scene s = scene_create(test);

	for (int i = LEASES; i < NR_IDLE; i++)
		fake_unwatch(s.fake, s.idle[i]);
	cqm_rebalance(&s.fake->core, s.pool);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, 0);
	KUNIT_EXPECT_FALSE(test, s.idle[0]->monr->slots[0].kept);
}

static void a_suspect_stays_awake(struct kunit *test)
{
	struct scene s = scene_create(test);

	cqm_slots_rouse(s.pool, true);
	s.idle[0]->monr->slots[0].suspicion = 1;
	cqm_slots_lull(&s.fake->core, s.pool);
	KUNIT_EXPECT_EQ(test, s.pool->nr_dormant, NR_IDLE - 1);
}

static struct kunit_case dormant_test_cases[] = {
	KUNIT_CASE(a_reading_sees_only_those_that_are_awake),
	KUNIT_CASE(one_that_runs_is_in_the_next_reading),
	KUNIT_CASE(one_that_starts_during_a_reading_is_in_it),
	KUNIT_CASE(one_that_has_run_or_is_on_a_cpu_stays_awake),
	KUNIT_CASE(a_pause_is_not_enough_nor_is_it_while_lines_are_left),
	KUNIT_CASE(they_follow_their_lender),
	KUNIT_CASE(they_get_leases_once_all_fit),
	KUNIT_CASE(one_that_becomes_a_parent_stays_awake),
	KUNIT_CASE(a_closed_childs_lines_are_left_to_a_dormant_parent),
	KUNIT_CASE(a_prior_goes_on_falling),
	KUNIT_CASE(a_new_prior_stands_until_the_next_sweep),
	KUNIT_CASE(one_that_wakes_is_weighed_by_what_it_does_then),
	KUNIT_CASE(a_group_can_go_while_its_slots_are_dormant),
	KUNIT_CASE(they_are_searched_only_after_an_alarm),
	KUNIT_CASE(an_idle_holder_stays_awake),
	KUNIT_CASE(as_many_as_there_are_leases_are_roused),
	KUNIT_CASE(a_suspect_stays_awake),
	{}
};

static struct kunit_suite dormant_suite = {
	.name		= "intel_cqm_dormant",
	.test_cases	= dormant_test_cases,
};

kunit_test_suite(dormant_suite);
