// SPDX-License-Identifier: GPL-2.0
/*
 * What is usual for a lender, and what is a jump
 *
 * Rates are in units of 10 MB/s, so that a look at one of them is 1 MB.
 */

#include "fake.h"

#define MB	1000000ULL
#define UNIT	(10 * MB)

struct scene {
	struct cqm_core		*core;
	struct cqm_slot		*lender;
	struct cqm_level	*level;
};

/* It takes 2 to keep a lease. */
static struct scene scene_create(struct kunit *test, u64 usual, u64 noise)
{
	struct cqm_core *core = &FAKE(test, .limit = 1)->core;
	struct cqm_slot *lender = core->root->slots;

	core->pools[0].bar = 2 * UNIT;
	lender->level.usual = usual * UNIT;
	lender->level.last = usual * UNIT;
	lender->level.noise = noise * UNIT;
	return (struct scene) { core, lender, &lender->level };
}

static void pass(struct scene *s, u64 rate, u64 ns)
{
	s->core->now += ns;
	cqm_level_add(s->core, s->lender, cqm_bytes(rate * UNIT, ns), s->core->now - ns);
}

static void look(struct scene *s, u64 rate)
{
	pass(s, rate, CQM_LOOK_NS);
}

static void a_surplus_is_what_lasts_above_the_usual(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 40);

	/* Half of the bar is allowed for, and steps teach nothing. */
	for (int i = 0; i < 10; i++)
		pass(&s, 121, CQM_STEP_NS);
	KUNIT_EXPECT_EQ(test, s.level->surplus, 40 * MB);
	KUNIT_EXPECT_EQ(test, cqm_jump_size(s.core, s.lender), 21 * UNIT);
	KUNIT_EXPECT_EQ(test, s.level->usual, 100 * UNIT);

	pass(&s, 1, CQM_STEP_NS);
	KUNIT_EXPECT_EQ(test, s.level->surplus, 20 * MB);
	pass(&s, 0, 2 * CQM_STEP_NS);
	KUNIT_EXPECT_EQ(test, s.level->surplus, 0);

	/* What one step has seen can be a whole look's. */
	pass(&s, 151, CQM_STEP_NS);
	KUNIT_EXPECT_EQ(test, cqm_jump_size(s.core, s.lender), 11 * UNIT);
}

static void a_jump_stands_out_from_the_noise_and_from_the_bar(struct kunit *test)
{
	for (int noisy = 0; noisy < 2; noisy++) {
		struct scene s = scene_create(test, 100, 4 * noisy);
		u64 least = noisy ? 10 * MB : 2 * MB;

		for (u64 surplus = least - 1; surplus <= least; surplus++) {
			s.level->searched = 0;
			s.level->surplus = surplus;
			KUNIT_EXPECT_EQ(test, cqm_has_jumped(s.lender), surplus == least);

			s.level->searched = least;
			s.level->surplus += least;
			KUNIT_EXPECT_EQ(test, cqm_has_jumped(s.lender), surplus == least);
			KUNIT_EXPECT_EQ(test, cqm_jump_is_sure(s.lender), surplus == least);
		}
	}
}

static void a_search_does_not_cover_the_next_rise(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 0);

	look(&s, 110);
	s.level->searched = s.level->surplus;
	look(&s, 92);
	KUNIT_EXPECT_FALSE(test, cqm_has_jumped(s.lender));
	look(&s, 105);
	KUNIT_EXPECT_TRUE(test, cqm_has_jumped(s.lender));
}

static void what_is_usual_follows_all_but_a_jump(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 16);

	look(&s, 116);
	KUNIT_EXPECT_EQ(test, s.level->usual, 101 * UNIT);
	KUNIT_EXPECT_EQ(test, s.level->swing, 16 * UNIT);
	look(&s, 300);
	KUNIT_EXPECT_EQ(test, s.level->usual, 101 * UNIT);
	KUNIT_EXPECT_EQ(test, s.level->swing, 0);
}

static void noise_is_how_looks_differ(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 0);

	for (int i = 0; i < 200; i++)
		look(&s, i & 1 ? 85 : 115);
	fake_expect_within(test, s.level->noise, 20 * UNIT, 1);

	/* A jump of any size adds a sixteenth. */
	look(&s, 10000);
	fake_expect_within(test, s.level->noise, 2134 * UNIT / 100, 1);
}

static void a_fall_is_followed_once_it_is_seen_twice(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 0);

	look(&s, 20);
	fake_expect_within(test, s.level->usual, 100 * UNIT, 1);
	look(&s, 20);
	fake_expect_within(test, s.level->usual, 60 * UNIT, 1);

	/* One that is within the noise is no fall. */
	s = scene_create(test, 100, 20);
	look(&s, 52);
	look(&s, 52);
	fake_expect_within(test, s.level->usual, 94 * UNIT, 1);
}

static void a_lenders_own_bursts_are_forgotten(struct kunit *test)
{
	struct scene s = scene_create(test, 100, 0);

	s.level->own = 100 * UNIT;
	for (int i = 0; i < 250; i++)
		look(&s, 100);
	fake_expect_within(test, s.level->own, 38 * UNIT, 2);
}

static struct kunit_case jump_test_cases[] = {
	KUNIT_CASE(a_surplus_is_what_lasts_above_the_usual),
	KUNIT_CASE(a_jump_stands_out_from_the_noise_and_from_the_bar),
	KUNIT_CASE(a_search_does_not_cover_the_next_rise),
	KUNIT_CASE(what_is_usual_follows_all_but_a_jump),
	KUNIT_CASE(noise_is_how_looks_differ),
	KUNIT_CASE(a_fall_is_followed_once_it_is_seen_twice),
	KUNIT_CASE(a_lenders_own_bursts_are_forgotten),
	{}
};

static struct kunit_suite jump_suite = {
	.name		= "intel_cqm_jump",
	.test_cases	= jump_test_cases,
};

kunit_test_suite(jump_suite);
