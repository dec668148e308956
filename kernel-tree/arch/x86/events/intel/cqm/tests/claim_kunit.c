// SPDX-License-Identifier: GPL-2.0
/*
 * How tight the bounds are when several monrs have used one RMID
 */

#include "fake.h"

static struct cqm_interval sweep_and_read(struct fake *fake, struct fake_reader *reader)
{
	cqm_sweep(&fake->core);
	fake_read(fake, reader);
	return reader->interval;
}

static void expect_lines(struct fake *fake, struct fake_cgroup *cgroup, u64 min_mib, u64 max_mib)
{
	struct cqm_figure figure = fake_figure(fake, cgroup, CQM_OCCUPANCY);

	KUNIT_EXPECT_EQ(fake->test, figure.min, min_mib * FAKE_MIB);
	KUNIT_EXPECT_EQ(fake->test, figure.max, max_mib * FAKE_MIB);
}

static void run_alone(struct fake *fake, struct fake_cgroup *task, enum fake_op op, u64 mib)
{
	fake_run(fake, task, op, mib * FAKE_MIB);
	cqm_sweep(&fake->core);
}

/* Give the only lease to a new cgroup, with the dirty lines of one that has gone. */
static struct fake_cgroup *inherit(struct fake *fake, u64 mib)
{
	struct fake_cgroup *writer = fake_watched(fake, NULL);

	fake_run(fake, writer, FAKE_WRITE_STREAM, mib * FAKE_MIB);
	fake_unwatch(fake, writer);
	return fake_watched(fake, NULL);
}

/* Evict the oldest lines of a full cache. */
static void evict(struct fake *fake, u64 mib)
{
	fake_run(fake, fake->root, FAKE_STREAM, mib * FAKE_MIB);
}

static void fills_that_stay_leave_no_room_for_write_backs(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *heir = inherit(fake, 8);
	struct fake_reader reader = fake_open(fake, heir, CQM_TOTAL);

	fake_run(fake, heir, FAKE_STREAM, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).min, 4 * FAKE_MIB);
	KUNIT_EXPECT_FALSE(test, reader.interval.in_doubt);

	/* This could have been two fills, and two write-backs that made room for them. */
	fake_run(fake, heir, FAKE_BYPASS, 4 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).min, 2 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, heir, CQM_TOTAL).doubts, 1);
}

static void an_unread_occupancy_says_nothing_of_write_backs(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *heir = inherit(fake, 4);
	struct fake_reader reader = fake_open(fake, heir, CQM_TOTAL);

	for (int i = 0; i < 2; i++) {
		fake->failing = i ? 0 : BIT(CQM_OCCUPANCY);
		fake_run(fake, heir, FAKE_STREAM, 2 * FAKE_MIB);
		KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).min, 0);
	}
}

static void local_traffic_is_bounded_without_the_total(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *heir = inherit(fake, 8);
	struct fake_reader reader = fake_open(fake, heir, CQM_LOCAL);

	fake->failing = BIT(CQM_TOTAL);
	fake_run(fake, heir, FAKE_STREAM, 2 * FAKE_MIB);
	KUNIT_EXPECT_LE(test, sweep_and_read(fake, &reader).min, 2 * FAKE_MIB);
	KUNIT_EXPECT_EQ(test, reader.interval.max, 4 * FAKE_MIB);
}

static void an_heir_is_exact_once_the_old_lines_have_been_seen_to_go(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *heir = inherit(fake, 4);

	run_alone(fake, heir, FAKE_TOUCH, 1);
	expect_lines(fake, heir, 1, 1);
	fake_flush(fake);
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, cqm_inherited(&fake->core, fake_held(heir)), 0);

	/* Only the root's claim and its own are left. */
	KUNIT_EXPECT_EQ(test, list_count_nodes(&fake_held(heir)->claims), 2);
}

/* Two claims of 4 MiB each, on an RMID that is down to 4 MiB. */
static void overlapping_claims_leave_the_author_all_that_is_new(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *heir;

	fake_run(fake, fake_watched(fake, pod), FAKE_STREAM, 2 * FAKE_MIB);
	run_alone(fake, fake_watched(fake, pod), FAKE_STREAM, 2);
	fake_unwatch(fake, pod);
	heir = fake_watched(fake, NULL);
	KUNIT_ASSERT_NOT_NULL(test, fake_held(heir));

	run_alone(fake, heir, FAKE_STREAM, 3);
	expect_lines(fake, heir, 3, 3);
}

static void a_line_can_come_from_another_cache(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_watched(fake, pod);
	u32 id = fake_run(fake, a, FAKE_TOUCH, 2 * FAKE_MIB);

	fake->domains[0].counts[id][CQM_TOTAL] = 0;
	cqm_sweep(&fake->core);
	expect_lines(fake, a, 2, 2);
}

static void lines_that_no_claim_explains_are_the_holders(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_watched(fake, pod);

	run_alone(fake, a, FAKE_TOUCH, 2);
	fake->domains[0].counts[fake_held(pod)->id][CQM_OCCUPANCY] += div_u64(FAKE_MIB, FAKE_LINE);
	cqm_sweep(&fake->core);
	expect_lines(fake, a, 2, 2);
	expect_lines(fake, pod, 3, 3);
}

static void a_closed_child_leaves_every_claim_to_its_parent(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0, .nodes = 2);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *other = fake_watched(fake, NULL);
	struct fake_cgroup *a = fake_watched(fake, pod);

	/* The parent has a claim on RMID 0, and none on those of the groups. */
	run_alone(fake, other, FAKE_STREAM, 8);
	for (int i = 0; i < 3; i++) {
		a->group = i ? fake_mkdir(fake) : 0;
		run_alone(fake, a, FAKE_STREAM, 2);
	}
	fake_unwatch(fake, a);
	KUNIT_EXPECT_NULL(test, a->monr);
	expect_lines(fake, pod, 4, 6);
	expect_lines(fake, other, 0, 8);

	fake_flush(fake);
	cqm_sweep(&fake->core);
	expect_lines(fake, pod, 0, 0);
	KUNIT_EXPECT_EQ(test, list_count_nodes(&fake->core.pools[0].by_id[0]->claims), 3);
}

static void an_idle_borrower_is_in_doubt_only_for_many_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *idle = fake_watched(fake, pod);
	struct fake_reader reader;

	for (int i = 0; i < 2; i++) {
		fake_run(fake, idle, FAKE_TOUCH, CQM_FEW_LINES + i * FAKE_LINE);
		reader = fake_open(fake, idle, CQM_TOTAL);

		/* These cannot be write-backs at all. */
		fake_run(fake, pod, FAKE_STREAM, FAKE_MIB);
		KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).max, 0);
		KUNIT_EXPECT_FALSE(test, reader.interval.in_doubt);

		fake_run(fake, pod, FAKE_BYPASS, FAKE_MIB);
		KUNIT_EXPECT_EQ(test, sweep_and_read(fake, &reader).max,
				CQM_FEW_LINES + i * FAKE_LINE);
		KUNIT_EXPECT_EQ(test, reader.interval.in_doubt, i);
		KUNIT_EXPECT_EQ(test, fake_figure(fake, idle, CQM_TOTAL).doubts, i);
	}
}

static void a_monr_is_watched_until_its_last_event_has_gone(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 4);
	struct fake_cgroup *a = fake_watched(fake, NULL);

	run_alone(fake, a, FAKE_TOUCH, 8);
	cqm_watch(&fake->core, a->monr, true);
	KUNIT_EXPECT_TRUE(test, fake_counted(fake, a));
	cqm_unwatch(&fake->core, a->monr);
	run_alone(fake, a, FAKE_TOUCH, 12);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_OCCUPANCY));

	KUNIT_EXPECT_EQ(test, fake->core.root->watched_below, 1);
	fake_unwatch(fake, a);
	KUNIT_EXPECT_EQ(test, fake->core.root->watched_below, 0);
}

static void few_inherited_lines_are_taken_for_written_back_once(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1, .cache_mib = 8);
	struct fake_cgroup *writer = fake_watched(fake, NULL), *heir;
	struct fake_reader reader;

	fake_run(fake, writer, FAKE_WRITE_STREAM, CQM_FEW_LINES);
	fake_unwatch(fake, writer);
	heir = fake_watched(fake, NULL);
	reader = fake_open(fake, heir, CQM_TOTAL);

	/* The writer's lines go first, and then its own. */
	run_alone(fake, heir, FAKE_WRITE_STREAM, 4);
	for (int i = 0; i < 8; i++) {
		evict(fake, 1);
		cqm_sweep(&fake->core);
	}
	fake_read(fake, &reader);
	KUNIT_EXPECT_EQ(test, reader.interval.count, reader.truth);
}

static void the_parent_of_a_closed_holder_is_the_author_of_its_lines(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 1);
	struct fake_cgroup *pod = inherit(fake, 1), *a;
	struct cqm_rmid *rmid = fake_held(pod);

	run_alone(fake, pod, FAKE_TOUCH, 2);
	cqm_revoke(&fake->core, pod->monr->slots);
	a = fake_watched(fake, pod);
	run_alone(fake, a, FAKE_TOUCH, 4);
	a->removed = true;
	fake_unwatch(fake, a);
	KUNIT_EXPECT_PTR_EQ(test, rmid->author->monr, pod->monr);
	KUNIT_EXPECT_EQ(test, rmid->author->lines[0], 6 * FAKE_MIB);
	expect_lines(fake, pod, 6, 6);
}

static void a_parent_that_is_not_watched_takes_over_every_claim(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *between = fake_cgroup(fake, pod);
	struct fake_cgroup *a = fake_watched(fake, between);
	struct cqm_claim *claim;

	fake_watched(fake, between);
	for (int i = 0; i < 2; i++) {
		a->group = fake_mkdir(fake);
		run_alone(fake, a, FAKE_STREAM, 2);
	}
	fake_unwatch(fake, a);

	KUNIT_EXPECT_EQ(test, list_count_nodes(&between->monr->slots[0].claims), 3);
	list_for_each_entry(claim, &between->monr->slots[0].claims, by_monr)
		KUNIT_EXPECT_NULL(test, claim->slot);
	expect_lines(fake, pod, 4, 4);
}

static struct kunit_case claim_test_cases[] = {
	KUNIT_CASE(fills_that_stay_leave_no_room_for_write_backs),
	KUNIT_CASE(an_unread_occupancy_says_nothing_of_write_backs),
	KUNIT_CASE(local_traffic_is_bounded_without_the_total),
	KUNIT_CASE(an_heir_is_exact_once_the_old_lines_have_been_seen_to_go),
	KUNIT_CASE(overlapping_claims_leave_the_author_all_that_is_new),
	KUNIT_CASE(a_line_can_come_from_another_cache),
	KUNIT_CASE(lines_that_no_claim_explains_are_the_holders),
	KUNIT_CASE(a_closed_child_leaves_every_claim_to_its_parent),
	KUNIT_CASE(an_idle_borrower_is_in_doubt_only_for_many_lines),
	KUNIT_CASE(a_monr_is_watched_until_its_last_event_has_gone),
	KUNIT_CASE(few_inherited_lines_are_taken_for_written_back_once),
	KUNIT_CASE(the_parent_of_a_closed_holder_is_the_author_of_its_lines),
	KUNIT_CASE(a_parent_that_is_not_watched_takes_over_every_claim),
	{}
};

static struct kunit_suite claim_suite = {
	.name		= "intel_cqm_claim",
	.test_cases	= claim_test_cases,
};

kunit_test_suite(claim_suite);
