// SPDX-License-Identifier: GPL-2.0
/*
 * Opening and closing task targets, see task.h
 */

#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "task.h"

static bool cqm_task_is_in(struct task_struct *task, struct cqm_tasks *target)
{
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];

	for (unsigned int nr = cqm_task_targets(task, targets); nr--;) {
		if (targets[nr] == target)
			return true;
	}
	return false;
}

/* Take references to at most @max living threads of @task's that are not in @target. */
static int cqm_missing_threads(struct task_struct *task, struct cqm_tasks *target,
			       struct task_struct **threads, int max)
{
	struct task_struct *thread;
	int nr = 0;

	guard(rcu)();
	for_each_thread(task, thread) {
		if (nr < max && !(READ_ONCE(thread->flags) & PF_EXITING) &&
		    !cqm_task_is_in(thread, target))
			threads[nr++] = get_task_struct(thread);
	}
	return nr;
}

/* A thread that is not tagged yet can create more, so look until there are none. */
static int cqm_process_join(struct task_struct *task, struct cqm_tasks *target, bool has_run)
{
	int max = get_nr_threads(task) + 1;
	int nr, ret = 0;

	struct task_struct **threads __free(kvfree) = kvmalloc_objs(*threads, max);
	if (!threads)
		return -ENOMEM;

	while (!ret && (nr = cqm_missing_threads(task, target, threads, max))) {
		for (int i = 0; i < nr; i++) {
			ret = ret ?: cqm_task_join(threads[i], target, has_run);
			if (ret == -ESRCH)
				ret = 0;
			put_task_struct(threads[i]);
		}
	}
	return ret ?: READ_ONCE(target->nr_tasks) ? 0 : -ESRCH;
}

/* Find a target that has just the tasks that @want would have. */
static struct cqm_tasks *cqm_tasks_find(struct task_struct *task, const struct cqm_tasks *want)
{
	struct cqm_tasks *targets[CQM_MAX_OVERLAP];

	for (unsigned int nr = cqm_task_targets(task, targets); nr--;) {
		struct cqm_tasks *target = targets[nr];

		if (target->origin == want->origin && target->process == want->process &&
		    target->threads == want->threads && target->children == want->children &&
		    !READ_ONCE(target->grown) && !READ_ONCE(target->broken))
			return target;
	}
	return NULL;
}

static void cqm_tasks_free(struct cqm_tasks *target)
{
	put_pid(target->origin);
	kvfree(target->retired);
	kfree(target);
}

static struct cqm_tasks *cqm_tasks_alloc(struct perf_event *event)
{
	struct cqm_tasks *target = kzalloc_obj(*target);
	struct cqm_config *config = &cqm_core.config;

	if (!target)
		return NULL;

	INIT_LIST_HEAD(&target->cells);
	INIT_LIST_HEAD(&target->events);
	INIT_LIST_HEAD(&target->entry);
	target->process = ATTR_CFG_GET_FLD(&event->attr, process);
	target->threads = event->attr.inherit || target->process;
	target->children = event->attr.inherit && !event->attr.inherit_thread;
	target->origin = get_task_pid(event->hw.target,
				      target->process ? PIDTYPE_TGID : PIDTYPE_PID);
	target->retired = kvzalloc_objs(*target->retired,
					config->nr_pools * config->nr_nodes * CQM_NR_EVENTS);
	if (target->retired)
		return target;

	cqm_tasks_free(target);
	return NULL;
}

/* What a command filled before its exec was perf's. */
static int cqm_tasks_start(struct cqm_tasks *target, struct perf_event *event)
{
	bool has_run = !event->attr.enable_on_exec || !event->attr.disabled;
	int ret;

	target->cold = !has_run;
	if (target->process)
		ret = cqm_process_join(event->hw.target, target, has_run);
	else
		ret = cqm_task_join(event->hw.target, target, has_run);
	cqm_sync(&cqm_core);
	return ret;
}

/* An event is about to count without an exec, so the earlier lines are the tasks' own. */
void cqm_tasks_warm(struct cqm_tasks *target)
{
	struct cqm_cell *cell;

	if (!target || !target->cold)
		return;

	target->cold = false;
	list_for_each_entry(cell, &target->cells, entry) {
		if (cell->watched) {
			cqm_unwatch(&cqm_core, cell->monr);
			cqm_watch(&cqm_core, cell->monr, true);
		}
	}
}

/* As cqm_target_get(). */
int cqm_tasks_get(struct cqm_target *target, struct perf_event *event, bool pin)
{
	struct cqm_tasks *new = NULL;
	int ret = 0;

	if (!target->tasks) {
		new = cqm_tasks_alloc(event);
		if (!new)
			return -ENOMEM;

		target->tasks = cqm_tasks_find(event->hw.target, new) ?: new;
		if (target->tasks != new)
			cqm_tasks_free(no_free_ptr(new));
	}

	target->tasks->users++;
	target->tasks->pins += pin;
	if (new)
		ret = cqm_tasks_start(new, event);
	if (!ret && pin)
		ret = cqm_cells_pin(target->tasks, true);
	if (ret)
		cqm_tasks_put(target->tasks, pin);
	return ret;
}

void cqm_tasks_put(struct cqm_tasks *target, bool pin)
{
	if (pin && !--target->pins)
		cqm_cells_pin(target, false);
	if (--target->users)
		return;

	cqm_tags_close(target);
	cqm_tasks_free(target);
}
