// SPDX-License-Identifier: GPL-2.0
/*
 * resctrl's groups: they come and go, and their own figures stay right
 */

#include "fake.h"

static struct cqm_slot *slot_in(struct fake *fake, struct fake_cgroup *cgroup, u32 group)
{
	return cqm_slot_find(cgroup->monr, &fake->core.pools[cgroup->pool], group);
}

static void a_group_is_told_at_once_what_leases_have_counted_for_it(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2, .nodes = 2);
	struct fake_cgroup *a = fake_watched(fake, NULL), *b = fake_watched(fake, NULL);
	struct fake_cgroup *unwatched = fake_cgroup(fake, NULL);

	a->group = fake_mkdir(fake);
	unwatched->group = a->group;
	cqm_monr_expect(&fake->core, a->monr, a->group);
	a->pool = 1;
	b->pool = 1;
	unwatched->pool = 1;
	fake_run(fake, a, FAKE_TOUCH, 3 * FAKE_LINE);
	fake_run(fake, b, FAKE_TOUCH, FAKE_MIB);
	fake_run(fake, unwatched, FAKE_TOUCH, FAKE_MIB);
	cqm_slots_adopt(&fake->core, &fake->core.pools[1]);

	fake->nr_reads = 0;
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 3, a->group), FAKE_LINE);
	KUNIT_EXPECT_EQ(test, fake->nr_reads, 2);
	KUNIT_EXPECT_EQ(test, fake->domains[3].lent[a->group][CQM_TOTAL], FAKE_LINE);
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 2, a->group), 2 * FAKE_LINE);
	KUNIT_EXPECT_EQ(test, cqm_group_read(&fake->core, 1, a->group), 0);
}

static void a_group_can_come_back(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *a = fake_watched(fake, NULL);

	for (int round = 0; round < 3; round++) {
		u32 group = fake_mkdir(fake);

		KUNIT_EXPECT_EQ(test, group, 1);
		KUNIT_EXPECT_EQ(test, cqm_group_set(&fake->core, group, true), 0);
		KUNIT_EXPECT_EQ(test, fake->core.nr_groups, 2);

		/* It goes before the worker has seen who ran in it. */
		a->group = group;
		fake_run(fake, a, FAKE_STREAM, FAKE_MIB);
		fake_rmdir(fake, group);
		KUNIT_EXPECT_EQ(test, fake_figure(fake, a, CQM_TOTAL).max, (round + 1) * FAKE_MIB);
		KUNIT_EXPECT_EQ(test, cqm_group_set(&fake->core, group, false), 0);
		KUNIT_EXPECT_EQ(test, fake->core.nr_groups, 1);
		KUNIT_EXPECT_NULL(test, slot_in(fake, a, group));
		KUNIT_EXPECT_NULL(test, fake->core.pools[0].by_id[group]->root.slot);
		KUNIT_EXPECT_NOT_NULL(test, fake->core.pools[0].by_id[0]->root.slot);
		fake_check(fake);
		fake->states[group] = FAKE_FREE;
	}
}

/* resctrl moves a group's tasks out, but a CPU need not have switched since. */
static void no_cpu_stays_on_the_claim_of_a_group_that_has_gone(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	u32 group = fake_mkdir(fake);
	struct cqm_claim *claim;

	a->group = group;
	fake_switch(fake, 0, 1, a);
	fake_work(fake, 0, 1, FAKE_TOUCH, FAKE_MIB);
	cqm_sweep(&fake->core);
	claim = fake->cpus[0][1].claim;
	KUNIT_ASSERT_NOT_NULL(test, claim);

	a->group = 0;
	cqm_group_set(&fake->core, group, false);
	KUNIT_EXPECT_EQ(test, fake->cpus[0][1].rmid, 0);
	KUNIT_EXPECT_NULL(test, claim->slot);
}

static void a_monr_gets_slots_only_in_the_groups_that_it_ran_in(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a = fake_watched(fake, NULL), *idle = fake_watched(fake, NULL);
	u32 groups[] = { fake_mkdir(fake), fake_mkdir(fake), fake_mkdir(fake) };

	for (int i = ARRAY_SIZE(groups); i--;) {
		a->group = groups[i];
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
		cqm_tick(&fake->core);
		KUNIT_EXPECT_FALSE(test, fake->core.pools[0].strayed);
		KUNIT_EXPECT_NE(test, fake_run(fake, a, FAKE_BYPASS, FAKE_MIB), groups[i]);

		for (int other = 0; other < ARRAY_SIZE(groups); other++) {
			KUNIT_EXPECT_EQ(test, !!slot_in(fake, a, groups[other]), other >= i);
			KUNIT_EXPECT_NULL(test, slot_in(fake, idle, groups[other]));
		}
	}
}

static void a_monr_that_passes_through_two_groups_is_charged_in_both(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8);
	struct fake_cgroup *a = fake_watched(fake, NULL);
	u32 groups[] = { fake_mkdir(fake), fake_mkdir(fake) };

	for (int i = 0; i < ARRAY_SIZE(groups); i++) {
		a->group = groups[i];
		fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	}
	cqm_sweep(&fake->core);
	KUNIT_EXPECT_EQ(test, fake_figure(fake, a, CQM_TOTAL).max, 2 * FAKE_MIB);
	KUNIT_EXPECT_FALSE(test, a->monr->broken);

	/* It had no part in the default group's. */
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, a, CQM_TOTAL));
}

static void a_monr_that_is_closed_at_once_leaves_its_traffic_to_its_parent(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_watched(fake, pod);

	a->group = fake_mkdir(fake);
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	fake_unwatch(fake, a);
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, pod, CQM_TOTAL));
}

static void tasks_that_are_expected_never_borrow(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 8, .pools = 2);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *between = fake_cgroup(fake, pod);
	u32 group = fake_mkdir(fake);

	fake_watched(fake, between);
	cqm_monr_expect(&fake->core, between->monr, group + 1);
	KUNIT_EXPECT_NULL(test, slot_in(fake, between, group + 1));

	/* It has a slot in the first pool, and is on a CPU of the second. */
	between->group = group;
	fake_run(fake, between, FAKE_BYPASS, 0);
	cqm_sweep(&fake->core);
	fake_switch(fake, 1, 1, between);
	cqm_monr_expect(&fake->core, between->monr, group);
	pod->pool = 1;
	KUNIT_ASSERT_NOT_NULL(test, slot_in(fake, pod, group)->held);
	KUNIT_EXPECT_EQ(test, fake->cpus[1][1].rmid, slot_in(fake, pod, group)->held->id);
}

static void a_lack_of_memory_in_a_group_is_owned_up_to(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *pod = fake_watched(fake, NULL), *a = fake_watched(fake, pod);

	for (int nr = 0; nr < 2; nr++) {
		fake->allocs_left = nr;
		KUNIT_EXPECT_EQ(test, cqm_group_set(&fake->core, 20 + nr, true), -ENOMEM);
	}

	a->group = fake_mkdir(fake);
	cqm_sweep(&fake->core);
	fake_run(fake, a, FAKE_BYPASS, FAKE_MIB);
	fake->allocs_left = 0;
	KUNIT_EXPECT_TRUE(test, fake_exact(fake, fake->root, CQM_TOTAL));
	KUNIT_EXPECT_TRUE(test, a->monr->broken);
	KUNIT_EXPECT_TRUE(test, pod->monr->broken);
}

static void a_running_task_that_is_expected_is_given_its_claim(struct kunit *test)
{
	struct fake *fake = FAKE(test, .limit = 0);
	struct fake_cgroup *a = fake_watched(fake, NULL);

	fake_switch(fake, 0, 1, a);
	a->group = fake_mkdir(fake);
	cqm_monr_expect(&fake->core, a->monr, a->group);
	KUNIT_EXPECT_PTR_EQ(test, fake->cpus[0][1].claim, slot_in(fake, a, a->group)->claim);
}

static struct kunit_case group_test_cases[] = {
	KUNIT_CASE(a_group_is_told_at_once_what_leases_have_counted_for_it),
	KUNIT_CASE(a_group_can_come_back),
	KUNIT_CASE(no_cpu_stays_on_the_claim_of_a_group_that_has_gone),
	KUNIT_CASE(a_monr_gets_slots_only_in_the_groups_that_it_ran_in),
	KUNIT_CASE(a_monr_that_passes_through_two_groups_is_charged_in_both),
	KUNIT_CASE(a_monr_that_is_closed_at_once_leaves_its_traffic_to_its_parent),
	KUNIT_CASE(tasks_that_are_expected_never_borrow),
	KUNIT_CASE(a_lack_of_memory_in_a_group_is_owned_up_to),
	KUNIT_CASE(a_running_task_that_is_expected_is_given_its_claim),
	{}
};

static struct kunit_suite group_suite = {
	.name		= "intel_cqm_group",
	.test_cases	= group_test_cases,
};

kunit_test_suite(group_suite);
