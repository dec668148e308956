// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping each task of a task target in the right cell, see task.h
 *
 * Fork, exit and cgroup moves must not wait for a sweep: some hold a lock that
 * every fork needs. If a task needs another cell and cqm_mutex is taken, it is
 * put there once that is free, and does not return to user space before. Only
 * the move of a kernel thread, and a fork that races with an open on the child,
 * wait for the mutex.
 */

#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/workqueue.h>

#include "task.h"

enum cqm_fork {
	CQM_NO_FORK,
	CQM_FORK_THREAD,
	CQM_FORK_PROCESS,
};

/**
 * struct cqm_tag - what task_struct::perf_tag points into
 * @tag:	the part that the switch path reads
 * @task:	the task, which cannot finish exiting while it is tagged
 * @cell:	its lowest cell, or NULL once it is untagged
 * @entry:	in &cqm_cell.tasks
 * @work:	to move it
 * @queued:	@work is, and will free this if need be
 * @fork:	@cell is its parent's, with targets that it may not inherit
 * @rcu:	for freeing
 */
struct cqm_tag {
	struct perf_task_tag	tag;
	struct task_struct	*task;
	struct cqm_cell		*cell;
	struct list_head	entry;
	struct callback_head	work;
	bool			queued;
	enum cqm_fork		fork;
	struct rcu_head		rcu;
};

static unsigned int cqm_nr_tags;

/* Targets with more than one cell, and whether a close may have made some of those alike. */
static LIST_HEAD(cqm_split);
static bool cqm_merge_due;

static void cqm_tags_workfn(struct work_struct *work);
static DECLARE_DELAYED_WORK(cqm_tags_work, cqm_tags_workfn);

bool cqm_any_tags(void)
{
	return READ_ONCE(cqm_nr_tags);
}

static struct cqm_tag *cqm_tag(struct task_struct *task)
{
	struct perf_task_tag *tag;

	tag = rcu_dereference_protected(task->perf_tag, lockdep_is_held(&cqm_tag_lock));
	return tag ? container_of(tag, struct cqm_tag, tag) : NULL;
}

/* Move a task to @cell, or with none, untag it. */
static void cqm_tag_move(struct cqm_tag *tag, struct cqm_cell *cell)
{
	if (cell) {
		cqm_cell_count(cell, 1);
		list_move_tail(&tag->entry, &cell->tasks);
		WRITE_ONCE(tag->tag.monr, cell->monr);
	}
	cqm_cell_count(tag->cell, -1);
	tag->cell = cell;
	if (cell)
		return;

	RCU_INIT_POINTER(tag->task->perf_tag, NULL);
	WRITE_ONCE(cqm_nr_tags, cqm_nr_tags - 1);
	list_del(&tag->entry);
	if (!tag->queued)
		kfree_rcu(tag, rcu);
}

static void cqm_tag_attach(struct cqm_tag *tag, struct task_struct *task, struct cqm_cell *cell)
{
	tag->task = task;
	INIT_LIST_HEAD(&tag->entry);
	cqm_tag_move(tag, cell);
	WRITE_ONCE(cqm_nr_tags, cqm_nr_tags + 1);
	rcu_assign_pointer(task->perf_tag, &tag->tag);
	/* See struct perf_passive_ops. */
	smp_mb();
}

static bool cqm_inherits(struct cqm_tasks *target, enum cqm_fork fork)
{
	return !fork || (fork == CQM_FORK_THREAD ? target->threads : target->children);
}

/* The targets of @cell's tasks that go through a @fork, newest first. */
static unsigned int cqm_cell_targets(struct cqm_cell *cell, enum cqm_fork fork,
				     struct cqm_tasks **targets)
{
	unsigned int nr = 0;

	for (; cell; cell = cell->above) {
		if (cell->target && cqm_inherits(cell->target, fork))
			targets[nr++] = cell->target;
	}
	return nr;
}

/* Fill in at most CQM_MAX_OVERLAP @targets, newest first, and return how many. */
unsigned int cqm_task_targets(struct task_struct *task, struct cqm_tasks **targets)
{
	struct cqm_tag *tag;

	guard(spinlock)(&cqm_tag_lock);
	tag = cqm_tag(task);
	return tag ? cqm_cell_targets(tag->cell, tag->fork, targets) : 0;
}

/* The lowest watched cgroup that contains @task. Stops early at @base. */
static struct cqm_monr *cqm_task_base(struct task_struct *task, struct cqm_monr *base)
{
	struct cqm_monr *monr;

	guard(rcu)();
	monr = cqm_cgroup_monr(task);
	while (monr != base && !READ_ONCE(monr->watchers))
		monr = monr->parent;
	return monr;
}

static bool cqm_tag_misplaced(struct cqm_tag *tag)
{
	return tag->fork || cqm_task_base(tag->task, tag->cell->base) != tag->cell->base;
}

static struct cqm_cell *cqm_cell_below(struct cqm_tasks *target, struct cqm_cell *above,
				       struct cqm_monr *base, bool has_run)
{
	struct cqm_cell *cell = cqm_cell_get(target, above, base, has_run);

	if (cell && !list_is_singular(&target->cells))
		list_move_tail(&target->entry, &cqm_split);
	return cell;
}

/* Put a tagged task in the shortest path of cells for its targets and its cgroup. */
static void cqm_task_replace(struct task_struct *task)
{
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];
	unsigned int nr = cqm_task_targets(task, targets);
	struct cqm_monr *base = cqm_task_base(task, NULL);
	struct cqm_cell *cell = NULL, *below;
	struct cqm_tag *tag;

	/* Neither a fork nor a move can be refused, so a target can only lose the task. */
	while (nr--) {
		below = cqm_cell_below(targets[nr], cell, base, false);
		if (!below)
			WRITE_ONCE(targets[nr]->broken, true);
		cell = below ?: cell;
	}

	scoped_guard(spinlock, &cqm_tag_lock) {
		tag = cqm_tag(task);
		if (!tag)
			return;
		tag->fork = CQM_NO_FORK;
		cqm_tag_move(tag, cell);
	}
	cqm_task_expect(task);
}

static bool cqm_task_misplaced(struct task_struct *task)
{
	guard(spinlock)(&cqm_tag_lock);
	return cqm_tag(task) && cqm_tag_misplaced(cqm_tag(task));
}

/* Move a task if it is in the wrong cell. Its CPU then has to choose again. */
static void cqm_task_place(struct task_struct *task)
{
	/* It can change cgroup meanwhile, back to one that suits the cell that it is leaving. */
	while (cqm_task_misplaced(task))
		cqm_task_replace(task);
}

static struct {
	struct cqm_monr		*monr;
	u64			id;
	unsigned int		nr;
} cqm_census;

static void cqm_census_add(struct task_struct *task)
{
	struct cqm_cell *cell;

	guard(spinlock)(&cqm_tag_lock);
	for (cell = cqm_tag(task) ? cqm_tag(task)->cell : NULL; cell; cell = cell->above) {
		if (cell->pinned && cell->base->depth < cqm_census.monr->depth &&
		    cell->census != cqm_census.id) {
			cell->census = cqm_census.id;
			cqm_census.nr++;
		}
	}
}

/* Count the pinned cells that would be split if a cgroup came to be watched. */
unsigned int cqm_pins_split_by(struct cqm_monr *monr)
{
	cqm_census.monr = monr;
	cqm_census.id++;
	cqm_census.nr = 0;
	if (!monr->watchers && cqm_core.nr_pinned && cqm_any_tags())
		cqm_cgroup_tasks(monr, cqm_census_add);
	return cqm_census.nr;
}

static struct cqm_cell *cqm_task_cell(struct task_struct *task)
{
	guard(spinlock)(&cqm_tag_lock);
	return cqm_tag(task) ? cqm_tag(task)->cell : NULL;
}

/* The task's cgroup has come to be watched, and its lines stay with the cell that it leaves. */
void cqm_task_rehome(struct task_struct *task)
{
	struct cqm_cell *old = cqm_task_cell(task);

	cqm_task_place(task);
	if (cqm_task_cell(task) == old)
		return;

	for (; old; old = old->above)
		cqm_prior_donate(&cqm_core, old->monr);
}

/* Add a task to a target, if it is not in it. Its CPU then has to choose again. */
int cqm_task_join(struct task_struct *task, struct cqm_tasks *target, bool has_run)
{
	struct cqm_tag *new __free(kfree) = kzalloc_obj(*new);
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];
	struct cqm_cell *above, *cell;
	struct cqm_monr *base;
	unsigned int nr;

	if (!new)
		return -ENOMEM;

again:
	cqm_task_place(task);
	above = cqm_task_cell(task);
	/* Cells of closed targets must not pile up above a task that is always in one. */
	if (above && above->monr->depth - above->base->depth >= 2 * CQM_MAX_OVERLAP) {
		cqm_task_replace(task);
		above = cqm_task_cell(task);
	}

	nr = cqm_cell_targets(above, CQM_NO_FORK, targets);
	for (unsigned int i = 0; i < nr; i++) {
		if (targets[i] == target)
			return 0;
	}
	if (nr == CQM_MAX_OVERLAP)
		return -ENOSPC;

	/* Its earlier lines can be those of a cgroup that is no longer watched. */
	scoped_guard(rcu)
		base = cqm_cgroup_monr(task);
	cell = cqm_cell_below(target, above, above ? above->base : base, has_run);
	if (!cell)
		return -ENOMEM;

	scoped_guard(spinlock, &cqm_tag_lock) {
		struct cqm_tag *tag = cqm_tag(task);

		/* It has exited, or its parent has only now tagged it. */
		if ((tag ? tag->cell : NULL) != above || (tag && tag->fork))
			goto again;

		if (tag)
			cqm_tag_move(tag, cell);
		else
			cqm_tag_attach(no_free_ptr(new), task, cell);

		if (READ_ONCE(task->flags) & PF_EXITING) {
			cqm_tag_move(cqm_tag(task), NULL);
			return -ESRCH;
		}
	}

	cqm_task_place(task);
	cqm_task_expect(task);
	return 0;
}

/* Something has been closed. The cells that it kept apart each need leases of their own. */
void cqm_tags_merge(void)
{
	if (list_empty(&cqm_split))
		return;

	cqm_merge_due = true;
	queue_delayed_work(system_dfl_wq, &cqm_tags_work, HZ / 10);
}

/* Take all tasks out of a target's cells, and close those. */
void cqm_tags_close(struct cqm_tasks *target)
{
	struct cqm_cell *cell, *above;
	bool overlaps = false;
	struct cqm_tag *tag;

	list_for_each_entry(cell, &target->cells, entry) {
		overlaps |= cell->above || !list_empty(&cell->monr->children);
		for (above = cell->above; above && !above->target;)
			above = above->above;

		guard(spinlock)(&cqm_tag_lock);
		while ((tag = list_first_entry_or_null(&cell->tasks, struct cqm_tag, entry)))
			cqm_tag_move(tag, above);
	}

	list_del_init(&target->entry);
	cqm_cells_close(target);
	if (overlaps)
		cqm_tags_merge();
}

static bool cqm_cell_is_shortest(struct cqm_cell *cell)
{
	for (struct cqm_cell *above = cell; above; above = above->above) {
		if (!above->target)
			return false;
	}
	return cell->base->watchers;
}

static struct task_struct *cqm_cell_first_task(struct cqm_cell *cell)
{
	struct cqm_tag *tag;

	guard(spinlock)(&cqm_tag_lock);
	tag = list_first_entry_or_null(&cell->tasks, struct cqm_tag, entry);
	return tag ? get_task_struct(tag->task) : NULL;
}

static void cqm_merge(void)
{
	struct cqm_tasks *target;
	struct task_struct *task;
	struct cqm_cell *cell;
	LIST_HEAD(targets);

	list_splice_init(&cqm_split, &targets);
	while ((target = list_first_entry_or_null(&targets, struct cqm_tasks, entry))) {
		list_move_tail(&target->entry, &cqm_split);
		if (target->pins || list_is_singular(&target->cells))
			continue;

		list_for_each_entry(cell, &target->cells, entry) {
			while (!cqm_cell_is_shortest(cell) && (task = cqm_cell_first_task(cell))) {
				cqm_task_replace(task);
				cqm_task_place(task);
				put_task_struct(task);
			}
		}
	}
	cqm_sync(&cqm_core);
}

static void cqm_tags_workfn(struct work_struct *work)
{
	guard(cqm)();

	if (cqm_merge_due && cqm_any_tags())
		cqm_merge();
	cqm_merge_due = false;
	if (cqm_cells_settle(true))
		queue_delayed_work(system_dfl_wq, &cqm_tags_work, HZ);
}

/* Settle, and drop cqm_mutex. */
static void cqm_tags_unlock(void)
{
	if (cqm_cells_settle(false))
		queue_delayed_work(system_dfl_wq, &cqm_tags_work, HZ);
	cqm_unlock();
}

struct cqm_placing {
	struct kthread_work	work;
	struct task_struct	*task;
};

static struct kthread_worker *cqm_placer;

static void cqm_placing_workfn(struct kthread_work *work)
{
	cqm_lock();
	cqm_task_place(container_of(work, struct cqm_placing, work)->task);
	cqm_tags_unlock();
}

/* The mutex may be a niced reader's. A real-time waiter has that finish at once. */
static void cqm_task_place_urgently(struct task_struct *task)
{
	struct cqm_placing placing = { KTHREAD_WORK_INIT(placing.work, cqm_placing_workfn), task };

	kthread_queue_work(cqm_placer, &placing.work);
	kthread_flush_work(&placing.work);
}

static void cqm_moved_workfn(struct kthread_work *work)
{
	struct cqm_placing *placing = container_of(work, struct cqm_placing, work);

	cqm_lock();
	if (cqm_task_misplaced(placing->task)) {
		cqm_task_place(placing->task);
		cqm_sync(&cqm_core);
	}
	cqm_tags_unlock();
	put_task_struct(placing->task);
	kfree(placing);
}

/* A task that has been moved may be in a system call, and stay there for long. */
static void cqm_task_place_soon(struct task_struct *task)
{
	struct cqm_placing *placing = kmalloc_obj(*placing);

	if (!placing) {
		cqm_task_place_urgently(task);
		return;
	}

	placing->task = get_task_struct(task);
	kthread_init_work(&placing->work, cqm_moved_workfn);
	kthread_queue_work(cqm_placer, &placing->work);
}

int __init cqm_tags_init(void)
{
	cqm_placer = kthread_run_worker(0, "intel_cqm");
	if (IS_ERR(cqm_placer))
		return PTR_ERR(cqm_placer);

	sched_set_fifo_low(cqm_placer->task);
	return 0;
}

static void cqm_tag_workfn(struct callback_head *work)
{
	struct cqm_tag *tag = container_of(work, struct cqm_tag, work);

	scoped_guard(spinlock, &cqm_tag_lock) {
		tag->queued = false;
		if (!tag->cell) {
			kfree_rcu(tag, rcu);
			return;
		}
	}

	cqm_task_place_urgently(current);
	scoped_guard(irqsave)
		cqm_switch_refresh();
}

static void cqm_task_follow(struct task_struct *task)
{
	struct cqm_tag *tag;

	if (!cqm_task_misplaced(task))
		return;

	if (rt_mutex_trylock(&cqm_mutex)) {
		cqm_task_place(task);
		cqm_tags_unlock();
	} else if (task->flags & PF_KTHREAD) {
		/* It never goes to user space. */
		cqm_task_place_urgently(task);
	} else {
		guard(spinlock)(&cqm_tag_lock);
		tag = cqm_tag(task);
		if (tag && !tag->queued) {
			init_task_work(&tag->work, cqm_tag_workfn);
			tag->queued = !task_work_add(task, &tag->work, TWA_RESUME);
		}
	}
}

/* An event was opened on the child before its parent got here. */
static void cqm_fork_late(struct task_struct *child, enum cqm_fork fork)
{
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];

	cqm_lock();
	for (unsigned int nr = cqm_task_targets(current, targets); nr--;) {
		if (cqm_inherits(targets[nr], fork) && cqm_task_join(child, targets[nr], false))
			WRITE_ONCE(targets[nr]->broken, true);
	}
	cqm_tags_unlock();
}

/* Returns false if the child is tagged already. */
static bool cqm_fork_early(struct task_struct *child, enum cqm_fork fork)
{
	struct cqm_tag *tag __free(kfree) = kzalloc_obj(*tag);
	bool any = false, all = true;
	struct cqm_cell *first;

	guard(spinlock)(&cqm_tag_lock);

	first = cqm_tag(current) ? cqm_tag(current)->cell : NULL;
	for (struct cqm_cell *cell = first; cell; cell = cell->above) {
		struct cqm_tasks *target = cell->target;

		if (target && cqm_inherits(target, fork)) {
			any = true;
			if (!target->process || fork == CQM_FORK_PROCESS)
				WRITE_ONCE(target->grown, true);
			if (!tag)
				WRITE_ONCE(target->broken, true);
		} else if (target) {
			all = false;
		}
	}

	if (!any || !tag)
		return true;
	if (cqm_tag(child))
		return false;

	tag->fork = all ? CQM_NO_FORK : fork;
	cqm_tag_attach(no_free_ptr(tag), child, first);
	return true;
}

static void cqm_task_exit(struct task_struct *task)
{
	scoped_guard(spinlock, &cqm_tag_lock) {
		if (cqm_tag(task))
			cqm_tag_move(cqm_tag(task), NULL);
	}

	/* After a setuid exec it runs on. */
	scoped_guard(irqsave)
		cqm_switch_refresh();

	if (!cqm_cells_unsettled())
		return;
	if (rt_mutex_trylock(&cqm_mutex))
		cqm_tags_unlock();
	else
		mod_delayed_work(system_dfl_wq, &cqm_tags_work, 0);
}

/* Anything but an exec. Call without cqm_mutex. */
void cqm_task_changed(struct task_struct *task, enum perf_task_change change)
{
	enum cqm_fork fork = same_thread_group(task, current) ? CQM_FORK_THREAD : CQM_FORK_PROCESS;

	if (change == PERF_TASK_EXIT) {
		cqm_task_exit(task);
		return;
	}

	if (change == PERF_TASK_FORK && !cqm_fork_early(task, fork))
		cqm_fork_late(task, fork);
	cqm_task_follow(task);
	if (change == PERF_TASK_MOVE && task != current && cqm_task_misplaced(task))
		cqm_task_place_soon(task);
}
