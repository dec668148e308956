// SPDX-License-Identifier: GPL-2.0
/*
 * What one step of a hunt shows about its suspects
 *
 * Rates are in MB/s, and 10 is worth following. Two thirds of that is worth a lease.
 */

#include "fake.h"

#define MB	1000000ULL
#define NR	4
#define ALL	(BIT(NR) - 1)
#define STEADY	5

struct scene {
	struct cqm_core		*core;
	struct cqm_pool		*pool;
	struct cqm_hunt		*hunt;
	struct cqm_slot		*slots[NR];
	struct cqm_step		step;
	bool			paused;
};

/* A thorough hunt has begun. The even slots are on one probe, and the odd on the other. */
static struct scene scene_create(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 2);
	struct scene s = { &fake->core, fake->core.pools, &fake->core.pools->hunt };
	struct fake_cgroup *holders[] = { fake_watched(fake, NULL), fake_watched(fake, NULL) };
	struct fake_cgroup *cgroups[NR];

	for (int i = 0; i < NR; i++) {
		cgroups[i] = fake_watched(fake, NULL);
		s.slots[i] = cgroups[i]->monr->slots;
	}
	fake->now += FAKE_S;
	s.hunt->rose_at = fake->now;
	for (int i = 0; i < NR; i++)
		fake_run(fake, cgroups[i], FAKE_BYPASS, 0);
	cqm_sweep(s.core);

	s.hunt->lender = fake->core.root->slots;
	s.hunt->lender->level.noise = 100 * MB;
	s.hunt->start = s.core->now;
	s.hunt->jump = 100 * MB;
	s.hunt->thorough = true;
	s.hunt->prime = 1;
	KUNIT_ASSERT_TRUE(test, cqm_suspects_gather(s.pool));

	for (int i = 0; i < 2; i++) {
		s.hunt->probes[i] = fake_held(holders[i]);
		cqm_revoke(s.core, holders[i]->monr->slots);
		cqm_lease_take(s.core, s.hunt->probes[i], s.hunt->lender);
	}
	for (int i = 0; i < NR; i++) {
		s.slots[i]->probe = s.hunt->probes[i & 1];
		cqm_slot_point(s.core, s.slots[i]);
	}
	return s;
}

/* Steps in which the slots in @ran run, and each probe shows a rate. */
static void steps(struct scene *s, unsigned int nr, unsigned int ran, u64 even, u64 odd)
{
	while (nr--) {
		s->step = (struct cqm_step) { s->core->now, 10 * MB, s->paused };
		s->core->now += CQM_STEP_NS;
		s->hunt->probes[0]->unexplained = cqm_bytes(even * MB, CQM_STEP_NS);
		s->hunt->probes[1]->unexplained = cqm_bytes(odd * MB, CQM_STEP_NS);
		for (int i = 0; i < NR; i++) {
			if (ran & BIT(i))
				s->slots[i]->ran_at = s->core->now;
		}
		cqm_suspects_judge(s->core, s->pool, &s->step);
		s->hunt->paused = s->paused;
	}
}

/* A hexadecimal digit for each slot, the first on the left. */
static unsigned int suspicions(struct scene *s)
{
	unsigned int digits = 0;

	for (int i = 0; i < NR; i++)
		digits = digits << 4 | s->slots[i]->suspicion;
	return digits;
}

static void a_quick_hunt_suspects_only_those_of_the_last_look(struct kunit *test)
{
	struct scene s = scene_create(test);

	for (int i = 0; i < NR; i++) {
		s.slots[i]->suspicion = 0;
		s.slots[i]->streak = i < 2;
		s.slots[i]->absences = 1;
	}
	s.hunt->thorough = false;
	KUNIT_EXPECT_TRUE(test, cqm_suspects_gather(s.pool));
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1100);
	KUNIT_EXPECT_EQ(test, s.slots[0]->absences, 0);

	s.hunt->thorough = true;
	s.slots[2]->ran_at = s.hunt->rose_at;
	cqm_suspects_gather(s.pool);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1101);
}

static void one_that_runs_steadily_on_a_quiet_probe_is_cleared(struct kunit *test)
{
	struct scene s = scene_create(test);

	steps(&s, STEADY, ALL, 9, 9);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1111);
	KUNIT_EXPECT_FALSE(test, s.step.changed);

	/* It may be the one whose burst is waited for. */
	s.paused = true;
	steps(&s, 1, ALL, 9, 9);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1111);

	s.paused = false;
	steps(&s, 1, ALL, 9, 10);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x0202);
	KUNIT_EXPECT_TRUE(test, s.step.changed);
	KUNIT_EXPECT_EQ(test, s.step.prime, 2);
}

static void one_that_stops_is_judged_by_all_of_its_streak(struct kunit *test)
{
	for (int paused = 0; paused < 2; paused++) {
		struct scene s = scene_create(test);

		/* Two steps in five: that comes to 9.6 and 10.4. */
		steps(&s, 3, 0, 0, 0);
		s.paused = paused;
		steps(&s, 2, ALL, 24, 26);
		steps(&s, 1, 0, 0, 0);
		KUNIT_EXPECT_EQ(test, !s.slots[0]->suspicion, !paused);
		KUNIT_EXPECT_GT(test, s.slots[1]->suspicion, 0);
		KUNIT_EXPECT_EQ(test, s.slots[1]->most, 0);
	}
}

static void a_long_sleep_does_not_water_down_a_burst(struct kunit *test)
{
	for (u64 rate = 106; rate <= 107; rate++) {
		struct scene s = scene_create(test);

		/* Three looks of it count, so the burst is a sixteenth of the time. */
		s.hunt->lender->level.noise = 0;
		s.paused = true;
		steps(&s, 100, 0, 0, 0);
		s.paused = false;
		steps(&s, 1, BIT(0), rate, 0);
		KUNIT_EXPECT_EQ(test, s.hunt->found, rate == 107 ? rate * MB / 16 : 0);
	}
}

static void one_that_does_not_run_has_an_alibi(struct kunit *test)
{
	for (int thorough = 0; thorough < 2; thorough++) {
		struct scene s = scene_create(test);

		s.hunt->thorough = thorough;
		steps(&s, thorough ? 3 * STEADY : 1, 0, 0, 0);
		s.paused = true;
		steps(&s, 10, 0, 0, 0);
		KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1111);

		s.paused = false;
		steps(&s, 1, BIT(3), 0, 0);
		KUNIT_EXPECT_EQ(test, suspicions(&s), 0x0001);
		KUNIT_EXPECT_EQ(test, s.slots[3]->absences, 0);
	}
}

static void one_that_is_alone_on_a_loud_probe_is_found(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.slots[1];

	/* At its first step, nobody knows for how long it had slept. */
	steps(&s, 1, BIT(1), 0, 50);
	KUNIT_EXPECT_EQ(test, s.hunt->found, 0);

	slot->since = s.core->now;
	s.pool->rebalance_at = U64_MAX;
	steps(&s, 1, BIT(1), 0, 50);
	fake_expect_within(test, s.hunt->found, 50 * MB, 1);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1011);
	KUNIT_EXPECT_EQ(test, slot->heat, s.hunt->found);
	KUNIT_EXPECT_EQ(test, slot->heat_at, s.core->now);
	KUNIT_EXPECT_EQ(test, slot->since, 0);
	KUNIT_EXPECT_EQ(test, s.pool->rebalance_at, 0);
}

static void one_step_is_enough_far_above_the_noise(struct kunit *test)
{
	struct scene s = scene_create(test);

	steps(&s, 1, BIT(0) | BIT(1), 800, 810);
	fake_expect_within(test, s.hunt->found, 810 * MB, 1);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1011);
}

static void suspicion_grows_only_on_the_louder_probe(struct kunit *test)
{
	struct scene s = scene_create(test);

	steps(&s, 1, ALL, 50, 40);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1111);
	steps(&s, 1, ALL, 50, 40);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x2121);
	steps(&s, 1, ALL, 40, 50);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x2222);

	s = scene_create(test);
	steps(&s, 1, ALL, 900, 1000);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1212);
}

static void a_sleeper_is_followed_only_if_none_is_being_cleared(struct kunit *test)
{
	for (int thinning = 0; thinning < 2; thinning++) {
		struct scene s = scene_create(test);

		steps(&s, 1, ALL, 50, 50);
		steps(&s, 4, 0, 0, 0);
		steps(&s, 1, ALL, thinning ? 45 : 55, 200);
		KUNIT_EXPECT_EQ(test, suspicions(&s), thinning ? 0x1111 : 0x1212);
	}
}

static void one_that_could_have_little_of_the_louder_probe_is_passed_over(struct kunit *test)
{
	struct scene s = scene_create(test);

	/* The last has slept for four steps in five, and the second has not. */
	steps(&s, 1, ALL, 50, 200);
	steps(&s, 4, 0, 0, 0);
	s.slots[1]->streak = STEADY;
	steps(&s, 1, BIT(1) | BIT(3), 0, 200);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1211);
}

static void one_that_begins_to_run_all_the_time_becomes_a_suspect(struct kunit *test)
{
	struct scene s = scene_create(test);

	s.slots[2]->suspicion = 0;
	s.hunt->prime = 3;
	steps(&s, STEADY - 1, BIT(2), 0, 0);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1101);
	steps(&s, 1, BIT(2), 0, 0);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x1131);
}

static void one_that_is_alone_need_only_be_worth_a_lease(struct kunit *test)
{
	struct scene s = scene_create(test);

	steps(&s, STEADY, ALL, 0, 0);
	steps(&s, 1, BIT(0) | BIT(1), 6, 7);
	KUNIT_EXPECT_EQ(test, s.hunt->found, 7 * MB);
}

static void only_a_find_far_above_the_bar_has_a_new_load(struct kunit *test)
{
	static const u64 rates[][2] = { { 39, 100 }, { 100, 39 }, { 40, 40 } };

	for (int i = 0; i < ARRAY_SIZE(rates); i++) {
		struct scene s = scene_create(test);

		s.pool->bar = 10 * MB;
		s.hunt->jump = rates[i][1] * MB;
		s.slots[0]->measured = FAKE_S;
		s.slots[0]->streak = STEADY;
		steps(&s, 1, BIT(0), rates[i][0], 0);
		KUNIT_EXPECT_EQ(test, s.hunt->found, rates[i][0] * MB);
		KUNIT_EXPECT_EQ(test, s.slots[0]->measured, i == 2 ? 0 : FAKE_S);
	}
}

static void on_the_edge_a_suspect_stays_one(struct kunit *test)
{
	struct scene s = scene_create(test);

	for (int i = 0; i < NR; i++)
		s.slots[i]->slept_at = s.core->now;
	steps(&s, 1, ALL, 10, 10);
	KUNIT_EXPECT_FALSE(test, s.step.thinning);
	KUNIT_EXPECT_PTR_EQ(test, s.step.louder, s.hunt->probes[0]);

	/* The last step ended when this one began. */
	steps(&s, 1, 0, 10, 10);
	KUNIT_EXPECT_EQ(test, s.step.nr_ran[0], 0);
	KUNIT_EXPECT_EQ(test, suspicions(&s), 0x2121);
}

static struct kunit_case suspect_test_cases[] = {
	KUNIT_CASE(a_quick_hunt_suspects_only_those_of_the_last_look),
	KUNIT_CASE(one_that_runs_steadily_on_a_quiet_probe_is_cleared),
	KUNIT_CASE(one_that_stops_is_judged_by_all_of_its_streak),
	KUNIT_CASE(a_long_sleep_does_not_water_down_a_burst),
	KUNIT_CASE(one_that_does_not_run_has_an_alibi),
	KUNIT_CASE(one_that_is_alone_on_a_loud_probe_is_found),
	KUNIT_CASE(one_step_is_enough_far_above_the_noise),
	KUNIT_CASE(suspicion_grows_only_on_the_louder_probe),
	KUNIT_CASE(a_sleeper_is_followed_only_if_none_is_being_cleared),
	KUNIT_CASE(one_that_could_have_little_of_the_louder_probe_is_passed_over),
	KUNIT_CASE(one_that_begins_to_run_all_the_time_becomes_a_suspect),
	KUNIT_CASE(one_that_is_alone_need_only_be_worth_a_lease),
	KUNIT_CASE(only_a_find_far_above_the_bar_has_a_new_load),
	KUNIT_CASE(on_the_edge_a_suspect_stays_one),
	{}
};

static struct kunit_suite suspect_suite = {
	.name		= "intel_cqm_suspect",
	.test_cases	= suspect_test_cases,
};

kunit_test_suite(suspect_suite);
