// SPDX-License-Identifier: GPL-2.0
/*
 * What a borrower is taken to have done
 *
 * The worker never runs here. The cases give the turns themselves, so that they
 * do not depend on the policy. The cache has two domains, and both count.
 */

#include "fake.h"

#define STEP_MS		100

/* A pod that holds a lease, with a child that borrows it. */
struct scene {
	struct fake		*fake;
	struct cqm_core		*core;
	struct fake_cgroup	*pod;
	struct fake_cgroup	*a;
};

static void load(struct fake_cgroup *cgroup, u64 mib_a_second)
{
	cgroup->op = FAKE_BYPASS;
	cgroup->step = div_u64(mib_a_second * FAKE_MIB * STEP_MS, MSEC_PER_SEC);
}

static struct scene scene_create(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .nodes = 2);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_watched(fake, pod);

	load(pod, 100);
	load(a, 10);
	return (struct scene) { fake, &fake->core, pod, a };
}

static void spend(struct scene *s, unsigned int ms)
{
	struct fake_cgroup *task;

	for (; ms; ms -= STEP_MS) {
		list_for_each_entry(task, &s->fake->cgroups, entry) {
			if (task->step)
				fake_run(s->fake, task, task->op, task->step);
		}
		s->fake->now += STEP_MS * FAKE_MS;
		cqm_sweep(s->core);
	}
	/* A claim that has run counts as running for one more reading. */
	cqm_sweep(s->core);
}

static void start_turn(struct scene *s, struct fake_cgroup *cgroup)
{
	struct cqm_slot *slot = cgroup->monr->slots;

	s->core->config.limit = 2;
	cqm_grant(s->core, slot, cqm_lease_find(s->core, slot, false));
}

static void turn(struct scene *s, struct fake_cgroup *cgroup, unsigned int ms)
{
	start_turn(s, cgroup);
	spend(s, ms);
	cqm_revoke(s->core, cgroup->monr->slots);
}

/* A reader for each kind of traffic. */
static struct fake_reader *open_both(struct scene *s, struct fake_cgroup *cgroup)
{
	struct kunit *test = s->fake->test;
	struct fake_reader *readers;

	readers = kunit_kcalloc(test, CQM_NR_COUNTERS, sizeof(*readers), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, readers);
	for (int event = 0; event < CQM_NR_COUNTERS; event++)
		readers[event] = fake_open(s->fake, cgroup, event);
	return readers;
}

static u64 guess(struct scene *s, struct fake_reader *readers)
{
	for (int event = 0; event < CQM_NR_COUNTERS; event++)
		fake_read(s->fake, &readers[event]);
	KUNIT_EXPECT_EQ(s->fake->test, readers[CQM_LOCAL].interval.guess,
			readers[CQM_TOTAL].interval.guess);
	return readers[CQM_TOTAL].interval.guess;
}

static u64 guess_after(struct scene *s, struct fake_cgroup *cgroup, unsigned int ms)
{
	struct fake_reader *readers = open_both(s, cgroup);

	spend(s, ms);
	return guess(s, readers);
}

#define EXPECT_MIB(test, bytes, mib, percent) \
	fake_expect_within(test, bytes, (mib) * FAKE_MIB, percent)

static void borrowers_go_on_at_their_rates(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *between = fake_watched(s.fake, s.pod);
	struct fake_cgroup *b = fake_watched(s.fake, between), *c = fake_watched(s.fake, between);

	load(b, 20);
	load(c, 40);
	turn(&s, s.a, 1000);
	turn(&s, b, 1000);
	turn(&s, c, 1000);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 1);
	EXPECT_MIB(test, guess_after(&s, between, 1000), 60, 1);

	/* Another turn starts the account again. */
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess_after(&s, s.a, 500), 5, 1);

	load(b, 0);
	EXPECT_MIB(test, guess_after(&s, between, 1000), 40, 1);
}

static void guesses_come_to_no_more_than_the_lenders_traffic(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *b = fake_watched(s.fake, s.pod);

	load(s.a, 20);
	load(b, 60);
	load(s.pod, 0);
	turn(&s, s.a, 1000);
	turn(&s, b, 1000);
	load(s.a, 10);
	load(b, 30);
	EXPECT_MIB(test, guess_after(&s, s.a, 20000), 200, 2);

	/* What was left over for so long is not made up for when there is room. */
	load(s.pod, 1000);
	KUNIT_EXPECT_LT(test, guess_after(&s, s.a, 1000), 100 * FAKE_MIB);
}

static void one_reading_makes_up_for_another(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_reader *readers;

	load(s.pod, 0);
	turn(&s, s.a, 1000);
	readers = open_both(&s, s.a);
	for (int i = 0; i < 5; i++) {
		s.pod->step = 2 * FAKE_LINE;
		s.a->step = 2 * FAKE_LINE;
		spend(&s, 300);
		load(s.a, 40);
		spend(&s, 100);
	}
	EXPECT_MIB(test, guess(&s, readers), 20, 2);
}

static void a_short_pause_is_in_a_rate_and_a_long_sleep_is_not(struct kunit *test)
{
	struct scene s = scene_create(test);

	start_turn(&s, s.a);
	for (int i = 0; i < 6; i++) {
		load(s.a, 0);
		spend(&s, 300);
		load(s.a, 40);
		spend(&s, 100);
	}
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 2000), 20, 15);

	load(s.a, 0);
	KUNIT_EXPECT_EQ(test, guess_after(&s, s.a, 20000), 0);
	load(s.a, 10);
	KUNIT_EXPECT_LT(test, guess_after(&s, s.a, 1000), 20 * FAKE_MIB);
}

static void a_rate_follows_a_load_that_changes(struct kunit *test)
{
	struct scene s = scene_create(test);

	start_turn(&s, s.a);
	spend(&s, 20000);
	load(s.a, 40);
	spend(&s, 15000);
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 40, 5);

	load(s.a, 10);
	for (int i = 0; i < 6; i++) {
		turn(&s, s.a, 1200);
		spend(&s, 500);
	}
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 25);
}

static void one_odd_moment_does_not_make_a_rate(struct kunit *test)
{
	struct scene s = scene_create(test);

	start_turn(&s, s.a);
	spend(&s, 10000);
	load(s.a, 50);
	spend(&s, 100);
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 25);
}

static void a_rate_takes_most_of_a_turn_or_of_a_second(struct kunit *test)
{
	static const unsigned int periods_ms[] = { 400, 1000, 60000 };

	for (int i = 0; i < ARRAY_SIZE(periods_ms); i++) {
		unsigned int enough_ms = min(periods_ms[i], 1000);
		struct scene s = scene_create(test);

		s.core->config.period = periods_ms[i] * FAKE_MS;
		turn(&s, s.a, enough_ms / 2);
		KUNIT_EXPECT_EQ(test, guess_after(&s, s.a, 1000), 0);
		turn(&s, s.a, enough_ms / 2);
		EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 1);
	}
}

static void a_first_rate_is_also_for_the_time_before(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *b = fake_watched(s.fake, s.a);
	struct fake_reader *whole, *parent, *half, *after;

	load(s.a, 0);
	spend(&s, 3000);
	whole = open_both(&s, b);
	parent = open_both(&s, s.a);
	load(b, 10);
	spend(&s, 10000);
	half = open_both(&s, b);
	spend(&s, 10000);
	after = open_both(&s, b);
	turn(&s, b, 1000);

	EXPECT_MIB(test, guess(&s, whole), 210, 3);
	EXPECT_MIB(test, guess(&s, parent), 210, 3);
	EXPECT_MIB(test, guess(&s, half), 110, 3);
	EXPECT_MIB(test, guess(&s, after), 10, 0);
}

static void a_later_rate_is_not(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_reader *readers = open_both(&s, s.a);

	spend(&s, 10000);
	turn(&s, s.a, 1000);
	load(s.a, 40);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess(&s, readers), 110 + 40, 2);

	/* Nor is that of the end of a long turn. */
	s = scene_create(test);
	readers = open_both(&s, s.a);
	spend(&s, 10000);
	start_turn(&s, s.a);
	spend(&s, 10000);
	load(s.a, 40);
	spend(&s, 10000);
	EXPECT_MIB(test, guess(&s, readers), 200 + 400, 2);
}

static void a_correction_can_lower_a_guess(struct kunit *test)
{
	struct cqm_figure from = { .guess = 500, .late = 70 };
	struct cqm_figure to = {
		.max = 5000, .doubts = 1, .guess = 1500,
		.late = 70 - 400, .late_from = 1000, .late_to = 3000,
	};

	KUNIT_EXPECT_EQ(test, cqm_interval(&from, &to, 500, 4000).guess, 600);
	KUNIT_EXPECT_EQ(test, cqm_interval(&from, &to, 2500, 4000).guess, 900);
	KUNIT_EXPECT_EQ(test, cqm_interval(&from, &to, 3500, 4000).guess, 1000);
}

static void a_rate_holds_through_a_failed_reading(struct kunit *test)
{
	struct scene s = scene_create(test);

	start_turn(&s, s.a);
	spend(&s, 200);
	s.fake->failing = BIT(CQM_TOTAL) | BIT(CQM_LOCAL);
	spend(&s, 600);
	s.fake->failing = 0;
	spend(&s, 200);
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 2);
}

static void evict_all(struct scene *s)
{
	fake_run(s->fake, s->fake->root, FAKE_STREAM, 32 * FAKE_MIB);
	cqm_sweep(s->core);
}

/* A writer's traffic is twice its fills, but the write-backs come a cache later. */
static void write_backs_after_a_turn_are_in_its_rate(struct kunit *test)
{
	struct scene s = scene_create(test);

	s.a->op = FAKE_WRITE_STREAM;
	turn(&s, s.a, 1000);
	evict_all(&s);
	load(s.pod, 200);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 20, 10);
}

static void write_backs_after_a_long_turn_are_not_all_of_its_end(struct kunit *test)
{
	struct scene s = scene_create(test);

	s.a->op = FAKE_WRITE_STREAM;
	s.a->step = FAKE_MIB / 8;
	turn(&s, s.a, 24000);
	evict_all(&s);
	s.a->op = FAKE_BYPASS;
	KUNIT_EXPECT_LE(test, guess_after(&s, s.a, 1000), 2 * 10 * s.a->step);

	/* Those of the short turns that follow are. */
	for (int i = 0; i < 10; i++) {
		s.a->op = FAKE_WRITE_STREAM;
		turn(&s, s.a, 1200);
		evict_all(&s);
	}
	EXPECT_MIB(test, guess_after(&s, s.a, 2000), 5, 10);
}

/* Leave a lease with 8 MiB of dirty lines, in a cache that is full. */
static void soil(struct scene *s)
{
	struct fake_cgroup *writer = fake_watched(s->fake, NULL);

	start_turn(s, writer);
	fake_run(s->fake, writer, FAKE_WRITE_STREAM, 8 * FAKE_MIB);
	spend(s, 100);
	fake_run(s->fake, writer, FAKE_BYPASS, 100 * FAKE_MIB);
	s->fake->now += FAKE_S;
	fake_unwatch(s->fake, writer);
	fake_run(s->fake, s->fake->root, FAKE_STREAM, 24 * FAKE_MIB);
}

/* The holder runs for a second, in which @mib of the oldest lines are evicted. */
static u64 guess_while_evicting(struct scene *s, u64 mib)
{
	struct fake_reader *readers = open_both(s, s->a);

	fake_run(s->fake, s->a, FAKE_BYPASS, 10 * FAKE_MIB);
	fake_run(s->fake, s->fake->root, FAKE_STREAM, mib * FAKE_MIB);
	s->fake->now += FAKE_S;
	cqm_sweep(s->core);
	return guess(s, readers);
}

static void write_backs_of_the_last_holder_are_not_in_a_guess(struct kunit *test)
{
	struct scene s = scene_create(test);

	soil(&s);
	start_turn(&s, s.a);
	for (int i = 0; i < 4; i++)
		EXPECT_MIB(test, guess_while_evicting(&s, 2), 10, 1);
}

static void lines_that_leave_with_no_rise_in_traffic_were_clean(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *reader = fake_watched(s.fake, NULL);

	for (int rest = 0; rest < 2; rest++) {
		start_turn(&s, reader);
		fake_run(s.fake, reader, FAKE_STREAM, 8 * FAKE_MIB);
		cqm_revoke(s.core, reader->monr->slots);
		fake_run(s.fake, s.fake->root, FAKE_STREAM, (24 + rest) * FAKE_MIB);

		/* That shows against the holder's rate, or while the lease rests. */
		start_turn(&s, s.a);
		if (!rest)
			guess_while_evicting(&s, 0);
		EXPECT_MIB(test, guess_while_evicting(&s, 4), 10, 1);
		cqm_revoke(s.core, s.a->monr->slots);
		fake_flush(s.fake);
	}
}

/* The policy asks for it about once a second. */
static u64 weight_after(struct scene *s, struct fake_cgroup *cgroup, unsigned int seconds)
{
	u64 rate = 0;

	while (seconds--) {
		spend(s, 1000);
		rate = cqm_slot_rate(s->core, cgroup->monr->slots);
	}
	return rate;
}

static void a_weight_is_the_rate_of_all_traffic(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *idle = fake_watched(s.fake, s.pod);
	struct cqm_slot *slot = s.a->monr->slots;

	s.a->remote = true;
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, cqm_slot_rate(s.core, slot), 10, 1);

	/* It is the same for one that is kept, whether it holds a lease or borrows. */
	slot->kept = true;
	EXPECT_MIB(test, weight_after(&s, s.a, 8), 10, 5);
	start_turn(&s, s.a);
	EXPECT_MIB(test, weight_after(&s, s.a, 8), 10, 5);
	KUNIT_EXPECT_EQ(test, weight_after(&s, idle, 1), 0);
}

static void a_burst_is_remembered_for_a_while_at_a_lower_weight(struct kunit *test)
{
	struct scene s = scene_create(test);
	u64 weight;

	load(s.a, 100);
	start_turn(&s, s.a);
	weight_after(&s, s.a, 3);
	load(s.a, 0);
	weight = weight_after(&s, s.a, 10);
	KUNIT_EXPECT_GT(test, weight, FAKE_MIB / 2);
	KUNIT_EXPECT_LT(test, weight, 20 * FAKE_MIB);
	KUNIT_EXPECT_LT(test, weight_after(&s, s.a, 30), weight / 4);
}

static void a_newcomer_has_no_past_to_fade(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_cgroup *fresh;

	spend(&s, 10000);
	fresh = fake_watched(s.fake, s.pod);
	load(fresh, 100);
	start_turn(&s, fresh);
	spend(&s, 200);
	EXPECT_MIB(test, cqm_slot_rate(s.core, fresh->monr->slots), 20, 25);
}

static void the_second_turn_replaces_the_first(struct kunit *test)
{
	struct scene s = scene_create(test);

	turn(&s, s.a, 1000);
	spend(&s, 1000);
	load(s.a, 20);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 20, 1);

	/* Later ones are averaged. */
	load(s.a, 40);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 30, 15);
}

static void a_first_turn_starts_when_the_load_does(struct kunit *test)
{
	struct scene s = scene_create(test);

	load(s.a, 0);
	start_turn(&s, s.a);
	spend(&s, 3000);
	load(s.a, 10);
	spend(&s, 1000);
	fake_expect_within(test, s.fake->now - s.a->monr->slots[0].since, FAKE_S, 15);
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 1);
}

static void a_lenders_traffic_can_lag_by_as_much_as_its_lines(struct kunit *test)
{
	struct scene s = scene_create(test);
	u64 before;

	load(s.pod, 0);
	turn(&s, s.a, 1000);
	fake_run(s.fake, s.pod, FAKE_TOUCH, 4 * FAKE_MIB);
	load(s.pod, 100);
	spend(&s, 1000);
	s.pod->step = 2 * FAKE_LINE;
	s.a->step = 2 * FAKE_LINE;

	/* An interval is cut to its own upper bound, so look at the running total. */
	before = fake_figure(s.fake, s.a, CQM_TOTAL).guess;
	spend(&s, 300);
	EXPECT_MIB(test, fake_figure(s.fake, s.a, CQM_TOTAL).guess - before, 3, 1);
	spend(&s, 700);
	EXPECT_MIB(test, fake_figure(s.fake, s.a, CQM_TOTAL).guess - before, 4, 20);
}

static void a_kept_holder_that_stops_is_soon_light(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.a->monr->slots;

	load(s.a, 100);
	start_turn(&s, s.a);
	slot->kept = true;
	weight_after(&s, s.a, 5);

	/* The pauses of a load that comes in steps are no stop. */
	load(s.a, 0);
	spend(&s, 300);
	KUNIT_EXPECT_GT(test, cqm_slot_rate(s.core, slot), 50 * FAKE_MIB);
	load(s.a, 100);
	weight_after(&s, s.a, 2);

	load(s.a, 5);
	EXPECT_MIB(test, weight_after(&s, s.a, 1), 5, 5);
	spend(&s, 1000);
	cqm_revoke(s.core, slot);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 5, 5);
}

static void a_second_turn_that_is_cut_short_replaces_nothing(struct kunit *test)
{
	struct scene s = scene_create(test);

	turn(&s, s.a, 1000);
	spend(&s, 1000);
	turn(&s, s.a, 200);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 1);
}

static void a_move_to_another_lease_is_no_second_turn(struct kunit *test)
{
	struct scene s = scene_create(test);

	turn(&s, s.a, 1000);
	load(s.a, 30);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 20, 10);
}

static void a_kept_holder_that_goes_on_keeps_its_rate(struct kunit *test)
{
	struct scene s = scene_create(test);

	start_turn(&s, s.a);
	s.a->monr->slots[0].kept = true;
	weight_after(&s, s.a, 5);
	cqm_revoke(s.core, s.a->monr->slots);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 5);
}

static void a_change_in_the_second_turn_forgets_the_first(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.a->monr->slots;

	turn(&s, s.a, 1000);
	spend(&s, 1000);
	start_turn(&s, s.a);
	cqm_guess_anew(s.core, slot, s.core->now);
	load(s.a, 5);
	spend(&s, 2000);
	cqm_revoke(s.core, slot);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 5, 1);
}

static void what_a_borrower_did_alone_is_not_guessed_again(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_reader *readers = open_both(&s, s.a);

	/* Before it has a rate. */
	load(s.pod, 0);
	spend(&s, 5000);
	load(s.pod, 100);
	spend(&s, 5000);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess(&s, readers), 110, 3);

	/* And after, when it still has its weight. */
	s.a->monr->slots[0].kept = true;
	load(s.pod, 0);
	EXPECT_MIB(test, weight_after(&s, s.a, 8), 10, 5);
	load(s.pod, 300);
	EXPECT_MIB(test, guess_after(&s, s.a, 1000), 10, 3);
}

static void a_change_of_load_leaves_the_time_before_it_alone(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_reader *readers = open_both(&s, s.a);
	u64 since;

	/* It runs, but makes no traffic. */
	s.a->step = 1;
	spend(&s, 10000);
	since = s.core->now;
	load(s.a, 40);
	spend(&s, 500);
	cqm_guess_anew(s.core, s.a->monr->slots, since);
	turn(&s, s.a, 1000);
	EXPECT_MIB(test, guess(&s, readers), 60, 3);
}

static void a_borrower_that_is_moved_in_a_pause_keeps_it(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct fake_reader *readers;

	turn(&s, s.a, 1000);
	spend(&s, 1000);
	readers = open_both(&s, s.a);
	s.fake->now += 3 * STEP_MS * FAKE_MS;
	cqm_now(s.core);
	cqm_revoke(s.core, s.pod->monr->slots);
	s.a->step *= 4;
	spend(&s, STEP_MS);
	EXPECT_MIB(test, guess(&s, readers), 4, 5);
}

static void a_new_load_has_no_rate(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.a->monr->slots;

	spend(&s, 1000);
	turn(&s, s.a, 1000);
	KUNIT_EXPECT_EQ(test, slot->rates[0][CQM_TOTAL].guessed, 0);
	KUNIT_EXPECT_EQ(test, slot->rates[0][CQM_TOTAL].rough, 0);

	cqm_guess_anew(s.core, slot, s.core->now - FAKE_S);
	KUNIT_EXPECT_EQ(test, slot->measured, 0);
	KUNIT_EXPECT_EQ(test, slot->unrated, FAKE_S);
}

static void one_that_runs_alone_is_weighed_by_all_its_traffic(struct kunit *test)
{
	struct scene s = scene_create(test);
	struct cqm_slot *slot = s.a->monr->slots;

	s.a->remote = true;
	load(s.pod, 0);
	turn(&s, s.a, 1000);
	slot->heat = 0;
	spend(&s, 1000);
	fake_expect_within(test, slot->heat, 10 * FAKE_MIB, 10);
}

static struct kunit_case guess_test_cases[] = {
	KUNIT_CASE(borrowers_go_on_at_their_rates),
	KUNIT_CASE(guesses_come_to_no_more_than_the_lenders_traffic),
	KUNIT_CASE(one_reading_makes_up_for_another),
	KUNIT_CASE(a_short_pause_is_in_a_rate_and_a_long_sleep_is_not),
	KUNIT_CASE(a_rate_follows_a_load_that_changes),
	KUNIT_CASE(one_odd_moment_does_not_make_a_rate),
	KUNIT_CASE(a_rate_takes_most_of_a_turn_or_of_a_second),
	KUNIT_CASE(a_first_rate_is_also_for_the_time_before),
	KUNIT_CASE(a_later_rate_is_not),
	KUNIT_CASE(a_correction_can_lower_a_guess),
	KUNIT_CASE(a_rate_holds_through_a_failed_reading),
	KUNIT_CASE(write_backs_after_a_turn_are_in_its_rate),
	KUNIT_CASE(write_backs_after_a_long_turn_are_not_all_of_its_end),
	KUNIT_CASE(write_backs_of_the_last_holder_are_not_in_a_guess),
	KUNIT_CASE(lines_that_leave_with_no_rise_in_traffic_were_clean),
	KUNIT_CASE(a_weight_is_the_rate_of_all_traffic),
	KUNIT_CASE(a_burst_is_remembered_for_a_while_at_a_lower_weight),
	KUNIT_CASE(a_newcomer_has_no_past_to_fade),
	KUNIT_CASE(the_second_turn_replaces_the_first),
	KUNIT_CASE(a_first_turn_starts_when_the_load_does),
	KUNIT_CASE(a_lenders_traffic_can_lag_by_as_much_as_its_lines),
	KUNIT_CASE(a_kept_holder_that_stops_is_soon_light),
	KUNIT_CASE(a_second_turn_that_is_cut_short_replaces_nothing),
	KUNIT_CASE(a_move_to_another_lease_is_no_second_turn),
	KUNIT_CASE(a_kept_holder_that_goes_on_keeps_its_rate),
	KUNIT_CASE(a_change_in_the_second_turn_forgets_the_first),
	KUNIT_CASE(what_a_borrower_did_alone_is_not_guessed_again),
	KUNIT_CASE(a_change_of_load_leaves_the_time_before_it_alone),
	KUNIT_CASE(a_borrower_that_is_moved_in_a_pause_keeps_it),
	KUNIT_CASE(a_new_load_has_no_rate),
	KUNIT_CASE(one_that_runs_alone_is_weighed_by_all_its_traffic),
	{}
};

static struct kunit_suite guess_suite = {
	.name		= "intel_cqm_guess",
	.test_cases	= guess_test_cases,
};

kunit_test_suite(guess_suite);
