// SPDX-License-Identifier: GPL-2.0
/*
 * KUnit tests for the intel_cqm driver's tree of monitored resources
 */

#include <linux/err.h>

#include "fake.h"

static u32 rmid_for(struct fake_machine *m, struct fake_task *task)
{
	struct fake_cpu *cpu = &m->domains[0].cpus[0];
	u32 rmid;

	fake_switch(m, cpu, task);
	rmid = cpu->rmid;
	fake_switch(m, cpu, NULL);
	return rmid;
}

static void parent_is_sum_of_subtree(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test, .nr_domains = 2);
	struct fake_group *parent = fake_mkdir(m, &m->root);
	struct fake_group *kids = fake_mkdirs(m, parent, 2);
	struct fake_event *top = fake_watch(m, parent);
	struct fake_event *a = fake_watch(m, &kids[0]);
	struct fake_event *b = fake_watch(m, &kids[1]);
	struct cqm_tree *tree = &m->core.tree;

	fake_run(m, &m->root.task, 0, SZ_8M);
	fake_run(m, &parent->task, 0, SZ_1M);
	fake_run(m, &kids[0].task, 0, SZ_2M);
	fake_run(m, &kids[1].task, 1, SZ_4M);
	fake_period(m);

	FAKE_EXPECT_OCCUPANCY(test, a, SZ_2M);
	FAKE_EXPECT_OCCUPANCY(test, b, SZ_4M);
	FAKE_EXPECT_OCCUPANCY(test, top, 7 * SZ_1M);
	KUNIT_EXPECT_EQ(test, cqm_target_value(tree, top->target, 0, CQM_TOTAL), 3 * SZ_1M);
	KUNIT_EXPECT_EQ(test, cqm_target_value(tree, top->target, 1, CQM_LOCAL), SZ_2M);

	/* Occupancy is a gauge, and bandwidth a total. */
	fake_evict(m, 0);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, a, 0);
	FAKE_EXPECT_OCCUPANCY(test, top, SZ_4M);
	FAKE_EXPECT_TOTAL(test, top, 7 * SZ_1M);
	FAKE_EXPECT_SECONDS(test, top, 2);
}

static void later_cgroups_count(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *parent = fake_mkdir(m, &m->root);
	struct fake_event *event = fake_watch(m, parent);
	struct fake_group *kid = fake_mkdir(m, parent);

	fake_run(m, &kid->task, 0, 3 * SZ_1M);
	fake_run(m, &fake_mkdir(m, kid)->task, 0, 5 * SZ_1M);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, event, SZ_8M);
}

static void child_comes_and_goes(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *parent = fake_mkdir(m, &m->root);
	struct fake_group *kid = fake_mkdir(m, parent);
	struct fake_event *top = fake_watch(m, parent);
	struct fake_event *event;

	fake_run(m, &kid->task, 0, 6 * SZ_1M);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, top, 6 * SZ_1M);

	event = fake_watch(m, kid);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, top, 6 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, event, 0);

	/* The same data again, which now carries the child's RMID. */
	fake_evict(m, 0);
	fake_run(m, &kid->task, 0, 6 * SZ_1M);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, top, 6 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, event, 6 * SZ_1M);

	fake_close(m, event);
	KUNIT_EXPECT_NULL(test, kid->monr);
	fake_round(m);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, top, 6 * SZ_1M);
	FAKE_EXPECT_TOTAL(test, top, 12 * SZ_1M);
	FAKE_EXPECT_SECONDS(test, top, 5);
}

static void insert_and_remove_in_the_middle(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *a = fake_mkdir(m, &m->root);
	struct fake_group *b = fake_mkdir(m, a);
	struct fake_group *c = fake_mkdir(m, b);
	struct fake_event *bottom = fake_watch(m, c);
	struct fake_event *top = fake_watch(m, a);
	struct fake_event *middle;

	KUNIT_EXPECT_EQ(test, rmid_for(m, &b->task), rmid_for(m, &a->task));
	middle = fake_watch(m, b);
	KUNIT_EXPECT_NE(test, rmid_for(m, &b->task), rmid_for(m, &a->task));

	fake_run(m, &b->task, 0, SZ_1M);
	fake_run(m, &c->task, 0, SZ_2M);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, middle, 3 * SZ_1M);

	/* Traffic that is still in the counter is not lost with the target. */
	fake_run(m, &b->task, 0, SZ_4M);
	fake_close(m, middle);
	fake_run(m, &b->task, 0, SZ_8M);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, top, 15 * SZ_1M);
	FAKE_EXPECT_TOTAL(test, top, 15 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, bottom, SZ_2M);

	fake_close(m, top);
	KUNIT_EXPECT_EQ(test, rmid_for(m, &b->task), CQM_ROOT_RMID);
	KUNIT_EXPECT_EQ(test, m->nr_monrs, 3);
	fake_close(m, bottom);
	KUNIT_EXPECT_EQ(test, m->nr_monrs, 0);
}

static void borrows_from_nearest_holder(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test, .limit = 2);
	struct fake_group *a = fake_mkdir(m, &m->root);
	struct fake_group *b = fake_mkdir(m, a);
	struct fake_group *c = fake_mkdir(m, b);
	struct fake_group *d = fake_mkdir(m, c);
	struct fake_event *events[4];

	events[0] = fake_watch(m, a);
	events[1] = fake_watch(m, b);
	events[2] = fake_watch(m, c);
	events[3] = fake_watch(m, d);
	fake_period(m);
	KUNIT_EXPECT_EQ(test, cqm_monr_state(d->monr, 0), CQM_IDLE);
	FAKE_EXPECT_OCCUPANCY(test, events[3], 0);

	KUNIT_EXPECT_EQ(test, rmid_for(m, &d->task), b->monr->slots[0].rmid);
	fake_run(m, &d->task, 0, SZ_1M);
	fake_period(m);
	for (int i = 0; i < ARRAY_SIZE(events); i++) {
		FAKE_EXPECT_OCCUPANCY(test, events[i], i < 2 ? SZ_1M : FAKE_NOT_COUNTED);
		FAKE_EXPECT_TOTAL(test, events[i], i < 2 ? SZ_1M : 0);
		FAKE_EXPECT_SECONDS(test, events[i], i < 2 ? 2 : 1);
	}
	KUNIT_EXPECT_EQ(test, cqm_monr_state(d->monr, 0), CQM_WAITING);
}

static void system_counts_every_rmid(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test, .nr_domains = 2,
					   .nr_rmids = 2 * CQM_READ_BATCH + 1);
	struct fake_group *groups = fake_mkdirs(m, &m->root, 2);
	struct fake_event *system;

	fake_run(m, &m->root.task, 1, SZ_8M);
	system = fake_watch(m, &m->root);
	KUNIT_EXPECT_EQ(test, fake_nr_lent(m), 0);

	fake_watch(m, &groups[0]);
	groups[1].task.own_rmid = m->config.nr_rmids - 1;
	fake_run(m, &m->root.task, 0, SZ_1M);
	fake_run(m, &groups[0].task, 0, SZ_2M);
	fake_run(m, &groups[1].task, 0, SZ_4M);
	m->work.readings = 0;
	fake_period(m);
	KUNIT_EXPECT_EQ(test, m->work.readings, 2 * m->config.nr_rmids);
	FAKE_EXPECT_TOTAL(test, system, 7 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, system, 15 * SZ_1M);

	fake_close(m, system);
	m->work.readings = 0;
	fake_period(m);
	KUNIT_EXPECT_EQ(test, m->work.readings, 2);
}

static void resctrl_group_is_a_gap(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test, .nr_domains = 2);
	struct fake_group *group = fake_mkdir(m, &m->root);
	struct fake_event *outer = fake_watch(m, group);
	struct fake_event *inner = fake_follow(m, &group->task);
	struct fake_cpu *cpu = &m->domains[0].cpus[0];

	group->task.own_rmid = fake_take_rmid(m, FAKE_RESCTRL);
	fake_switch(m, cpu, &group->task);
	for (int i = 0; i < 3; i++) {
		fake_fill(m, cpu, 16, 16);
		fake_period(m);
	}

	/* It runs on into this period without passing through the switch path. */
	fake_fill(m, cpu, 16, 16);
	group->task.own_rmid = CQM_ROOT_RMID;
	fake_run(m, &group->task, 0, SZ_1M);
	fake_period(m);
	FAKE_EXPECT_SECONDS(test, outer, 0);
	FAKE_EXPECT_SECONDS(test, inner, 0);

	fake_run(m, &group->task, 0, SZ_2M);
	fake_period(m);
	FAKE_EXPECT_TOTAL(test, outer, SZ_2M);
	FAKE_EXPECT_SECONDS(test, inner, 1);
	FAKE_EXPECT_OCCUPANCY(test, outer, FAKE_NOT_COUNTED);
	FAKE_EXPECT_OCCUPANCY(test, inner, FAKE_NOT_COUNTED);
	KUNIT_EXPECT_EQ(test, cqm_monr_state(group->monr, 1), CQM_ACTIVE);
}

static void family_spans_cgroups(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *groups = fake_mkdirs(m, &m->root, 2);
	struct fake_event *a = fake_watch(m, &groups[0]);
	struct fake_event *b = fake_watch(m, &groups[1]);
	struct fake_event *command = fake_follow(m, &m->root.task);

	for (int i = 0; i < 2; i++) {
		struct fake_task *child = fake_fork(m, &m->root.task);

		fake_move(m, child, &groups[i]);
		fake_run(m, child, 0, (2 + i) * SZ_1M);
	}
	fake_period(m);

	FAKE_EXPECT_OCCUPANCY(test, command, 5 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, a, SZ_2M);
	FAKE_EXPECT_OCCUPANCY(test, b, 3 * SZ_1M);
	KUNIT_EXPECT_EQ(test, command->target->nr_members, 3);
}

static void families_overlap(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_task *shell = &m->root.task;
	struct fake_event *outer = fake_follow(m, shell);
	struct fake_task *make = fake_fork(m, shell);
	struct fake_event *inner = fake_follow(m, make);
	struct fake_task *cc = fake_fork(m, make);

	KUNIT_EXPECT_PTR_EQ(test, cc->member.cell, make->member.cell);
	fake_run(m, shell, 0, SZ_1M);
	fake_run(m, make, 0, SZ_2M);
	fake_run(m, cc, 0, SZ_4M);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, outer, 7 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, inner, 6 * SZ_1M);

	fake_close(m, outer);
	KUNIT_EXPECT_NULL(test, shell->member.cell);
	fake_run(m, shell, 0, SZ_8M);
	fake_run(m, cc, 0, SZ_2M);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, inner, SZ_8M);
	FAKE_EXPECT_SECONDS(test, inner, 2);
}

static void cgroup_opens_above_a_family(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *group = fake_mkdir(m, &m->root);
	struct fake_event *family = fake_follow(m, &group->task);
	struct fake_event *event;

	fake_run(m, &group->task, 0, SZ_1M);
	event = fake_watch(m, group);
	fake_run(m, &group->task, 0, SZ_2M);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, family, 3 * SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, event, SZ_2M);

	/* The cell that the task left lasts as long as its lines. */
	KUNIT_EXPECT_EQ(test, list_count_nodes(&family->target->links), 2);
	fake_evict(m, 0);
	fake_round(m);
	KUNIT_EXPECT_EQ(test, list_count_nodes(&family->target->links), 1);
	FAKE_EXPECT_TOTAL(test, family, 3 * SZ_1M);
}

static void short_lived_children(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_event *event = fake_follow(m, &m->root.task);
	struct fake_work before = m->work;

	for (int i = 0; i < 1000; i++) {
		struct fake_task *child = fake_fork(m, &m->root.task);

		fake_run(m, child, 0, SZ_1M);
		fake_exit(m, child);
	}
	/* Fork and exit are frequent, and cost neither memory nor interrupts. */
	KUNIT_EXPECT_MEMEQ(test, &m->work, &before, sizeof(before));
	KUNIT_EXPECT_EQ(test, event->target->nr_members, 1);

	fake_period(m);
	FAKE_EXPECT_TOTAL(test, event, 1000 * SZ_1M);
}

static void count_survives_exit(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test, .unit = 57344);
	struct fake_event *event = fake_follow(m, &m->root.task);

	fake_run(m, &m->root.task, 0, 688128);
	fake_exit(m, &m->root.task);
	fake_round(m);
	FAKE_EXPECT_TOTAL(test, event, 688128);
	FAKE_EXPECT_OCCUPANCY(test, event, 688128);

	fake_evict(m, 0);
	fake_round(m);
	FAKE_EXPECT_TOTAL(test, event, 688128);
	FAKE_EXPECT_OCCUPANCY(test, event, 0);
	KUNIT_EXPECT_EQ(test, fake_nr_lent(m), 0);
}

/* libvirt opens one pinned event on a process, before its vCPU threads start. */
static void later_threads_count(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_event *event = fake_try_follow(m, &m->root.task, FAKE_OCCUPANCY | FAKE_PINNED);
	struct fake_task *thread;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, event);
	for (int i = 0; i < 4; i++) {
		thread = fake_fork(m, &m->root.task);
		fake_run(m, thread, 0, SZ_2M);
	}
	for (int i = 0; i < 3; i++) {
		fake_round(m);
		FAKE_EXPECT_OCCUPANCY(test, event, 8388608);
	}

	fake_exit(m, thread);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, event, 8388608);
}

/* The switch path leaves a note on a monr that is about to be freed. */
static void note_on_released_monr(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *group = fake_mkdir(m, &m->root);
	struct fake_event *event = fake_watch(m, group);
	struct cqm_monr *monr = group->monr;

	fake_close(m, event);
	KUNIT_ASSERT_TRUE(test, list_is_singular(&m->core.tree.dead));
	WRITE_ONCE(monr->watched, true);
	KUNIT_EXPECT_EQ(test, cqm_monr_rmid(&m->core.tree, monr, 0), CQM_ROOT_RMID);
	KUNIT_EXPECT_FALSE(test, llist_empty(&m->core.tree.marked));

	fake_period(m);
	KUNIT_EXPECT_TRUE(test, llist_empty(&m->core.tree.marked));
	KUNIT_EXPECT_EQ(test, m->core.tree.nr_waiting[0], 0);
}

/* A walk to the root leaves notes, so a switch that leaves none has not walked. */
static void one_walk_per_generation(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct cqm_tree *tree = &m->core.tree;
	struct cqm_monr *monr;

	m->dry = true;
	monr = fake_watch_new(m, &m->root, 1)->monr;
	for (int i = 0; i < 4; i++) {
		bool first = i % 2 == 0;

		if (first)
			cqm_publish(&m->core);
		KUNIT_EXPECT_EQ(test, cqm_monr_rmid(tree, monr, 0), CQM_ROOT_RMID);
		cqm_monr_escape(tree, monr, 0, 1);
		KUNIT_EXPECT_EQ(test, monr->slots[0].borrowed, first);
		KUNIT_EXPECT_EQ(test, monr->slots[0].escaped, first);
		monr->slots[0].borrowed = false;
		monr->slots[0].escaped = false;
	}
}

static void old_note_spares_next_target(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *parent = fake_mkdir(m, &m->root);
	struct fake_event *event;

	m->dry = true;
	fake_watch(m, fake_mkdir(m, parent));
	event = fake_watch(m, parent);
	fake_run(m, &parent->task, 0, SZ_1M);
	fake_close(m, event);
	fake_run(m, &parent->task, 0, SZ_1M);

	m->dry = false;
	event = fake_watch(m, parent);
	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, event, 0);
	FAKE_EXPECT_SECONDS(test, event, 1);
}

static void init_without_memory(struct kunit *test)
{
	struct fake_machine *m = fake_build(test, &(struct fake_config) { .nr_domains = 3 });
	int ret;

	do {
		m->work.allocs = 0;
		m->fail_alloc++;
		ret = fake_start(m);
		KUNIT_ASSERT_EQ(test, ret, m->work.allocs >= m->fail_alloc ? -ENOMEM : 0);
	} while (ret);
	KUNIT_EXPECT_GT(test, m->fail_alloc, m->config.nr_domains);
}

/* Fail each allocation of an open in turn. Return how many there were. */
static unsigned int open_without_memory(struct fake_machine *m, struct fake_group *group,
					struct fake_task *task)
{
	struct cqm_monr *cell = task ? task->member.cell : NULL;
	unsigned int nr_monrs = m->nr_monrs, lent = fake_nr_lent(m);
	unsigned int refs = task ? cell->parent->refs : 0;

	for (unsigned int nr = 0; ; nr++) {
		struct fake_event *event;

		m->work = (struct fake_work) {};
		m->fail_alloc = nr + 1;
		event = task ? fake_try_follow(m, task, 0) : fake_try_watch(m, group, 0);
		m->fail_alloc = 0;
		if (m->work.allocs == nr) {
			KUNIT_EXPECT_NOT_ERR_OR_NULL(m->test, event);
			return nr;
		}

		KUNIT_ASSERT_EQ(m->test, PTR_ERR(event), -ENOMEM);
		KUNIT_EXPECT_EQ(m->test, m->nr_monrs, nr_monrs);
		KUNIT_EXPECT_EQ(m->test, fake_nr_lent(m), lent);
		KUNIT_EXPECT_EQ(m->test, m->work.syncs, 0);
		if (task) {
			KUNIT_EXPECT_PTR_EQ(m->test, task->member.cell, cell);
			KUNIT_EXPECT_EQ(m->test, cell->parent->refs, refs);
		}
	}
}

static void failed_open_changes_nothing(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *parent = fake_mkdir(m, &m->root);
	struct fake_group *leaf = fake_mkdir(m, fake_mkdir(m, parent));
	struct fake_event *top = fake_watch(m, parent);
	struct fake_event *family = fake_follow(m, &parent->task);

	fake_run(m, &parent->task, 0, SZ_1M);
	/* A target, two monrs and a link; then a target, a cell and two links. */
	KUNIT_EXPECT_EQ(test, open_without_memory(m, leaf, NULL), 4);
	KUNIT_EXPECT_EQ(test, open_without_memory(m, NULL, &parent->task), 4);

	fake_period(m);
	FAKE_EXPECT_OCCUPANCY(test, top, SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, family, SZ_1M);
	FAKE_EXPECT_SECONDS(test, family, 1);
}

static void lost_task_ends_the_count(struct kunit *test)
{
	struct fake_machine *m = fake_boot(test);
	struct fake_group *group = fake_mkdir(m, &m->root);
	struct fake_event *event = fake_watch(m, group);
	struct fake_event *family = fake_follow(m, &m->root.task);
	struct fake_task *child = fake_fork(m, &m->root.task);

	fake_run(m, child, 0, SZ_1M);
	fake_period(m);
	m->fail_alloc = m->work.allocs + 1;
	fake_move(m, child, group);

	for (int i = 0; i < 2; i++) {
		fake_run(m, &m->root.task, 0, SZ_64M);
		fake_run(m, child, 0, SZ_2M);
		fake_round(m);
		cqm_target_break(&m->core.tree, family->target);
	}
	FAKE_EXPECT_TOTAL(test, family, SZ_1M);
	FAKE_EXPECT_SECONDS(test, family, 1);
	FAKE_EXPECT_OCCUPANCY(test, family, FAKE_NOT_COUNTED);
	FAKE_EXPECT_TOTAL(test, event, SZ_4M);
}

/* A recursive walk would not fit the kernel's stack. */
static void thousand_levels(struct kunit *test)
{
	const unsigned int depth = 1000;
	struct fake_machine *m = fake_boot(test);
	struct fake_group *groups = fake_mkdirs(m, &m->root, depth);
	struct fake_group *leaf = &groups[depth - 1];
	struct fake_event *top, *bottom;

	for (unsigned int i = 1; i < depth; i++)
		groups[i].parent = &groups[i - 1];
	top = fake_watch(m, &groups[0]);
	for (unsigned int i = 1; i < depth; i++)
		bottom = fake_watch(m, &groups[i]);

	fake_run(m, &leaf->task, 0, SZ_1M);
	fake_round(m);
	FAKE_EXPECT_OCCUPANCY(test, top, SZ_1M);
	FAKE_EXPECT_OCCUPANCY(test, bottom, FAKE_NOT_COUNTED);

	/* From the top down, so that the last reference takes the whole chain. */
	for (unsigned int i = 1; i < depth; i++)
		fake_close(m, list_first_entry(&m->events, struct fake_event, node));
	KUNIT_EXPECT_EQ(test, m->nr_monrs, depth);
	fake_close(m, bottom);
	KUNIT_EXPECT_EQ(test, m->nr_monrs, 0);
}

static struct kunit_case monr_cases[] = {
	KUNIT_CASE(parent_is_sum_of_subtree),
	KUNIT_CASE(later_cgroups_count),
	KUNIT_CASE(child_comes_and_goes),
	KUNIT_CASE(insert_and_remove_in_the_middle),
	KUNIT_CASE(borrows_from_nearest_holder),
	KUNIT_CASE(system_counts_every_rmid),
	KUNIT_CASE(resctrl_group_is_a_gap),
	KUNIT_CASE(family_spans_cgroups),
	KUNIT_CASE(families_overlap),
	KUNIT_CASE(cgroup_opens_above_a_family),
	KUNIT_CASE(short_lived_children),
	KUNIT_CASE(count_survives_exit),
	KUNIT_CASE(later_threads_count),
	KUNIT_CASE(note_on_released_monr),
	KUNIT_CASE(one_walk_per_generation),
	KUNIT_CASE(old_note_spares_next_target),
	KUNIT_CASE(init_without_memory),
	KUNIT_CASE(failed_open_changes_nothing),
	KUNIT_CASE(lost_task_ends_the_count),
	KUNIT_CASE_SLOW(thousand_levels),
	{}
};

static struct kunit_suite monr_suite = {
	.name		= "intel_cqm_monr",
	.exit		= fake_shutdown,
	.test_cases	= monr_cases,
};

kunit_test_suite(monr_suite);
