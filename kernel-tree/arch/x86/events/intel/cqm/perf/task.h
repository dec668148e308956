/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Task targets
 *
 * A task target has a thread or a process and, with inheritance, what those
 * create later. Its tasks are tagged, so perf core reports their forks, execs,
 * cgroup moves and exits. There are no inherited copies of the events.
 *
 * A task must still count for its cgroup, and can be in several targets. So a
 * target is a set of cells, each below a watched cgroup or below a cell of an
 * older target:
 *
 *	root ---- pod ---- A ---- B		the tasks in pod and in both A and B
 *	  |
 *	  +------ A				those of A in no watched cgroup
 *
 * A target is once on any path, so its figure is the sum over its cells.
 *
 * Which task is in which cell changes under cqm_tag_lock. That is all that an
 * exit or the usual fork needs. Making or changing a cell needs cqm_mutex too.
 */
#ifndef _INTEL_CQM_TASK_H
#define _INTEL_CQM_TASK_H

#include "perf.h"

/* The most targets that one task can be in. */
#define CQM_MAX_OVERLAP	32

/**
 * struct cqm_tasks - a task target
 * @cells:	its cells
 * @events:	for event.c
 * @entry:	in the list of those that have had more than one cell
 * @origin:	the thread or the process that it was opened on
 * @retired:	by domain and event, the figures of cells that have gone
 * @ended_at:	when its last task was seen to have exited
 * @users:	its events
 * @pins:	those that are pinned
 * @nr_tasks:	its tasks
 * @process:	has all the threads of @origin
 * @threads:	takes in the threads that its tasks create
 * @children:	takes in the processes that they create
 * @cold:	is waiting for an exec, and so has no prior
 * @grown:	has taken in a task that a new target on @origin would not have
 * @broken:	has lost a task, for lack of memory
 */
struct cqm_tasks {
	struct list_head	cells;
	struct list_head	events;
	struct list_head	entry;
	struct pid		*origin;
	struct cqm_figure	*retired;
	u64			ended_at;
	unsigned int		users;
	unsigned int		pins;
	unsigned int		nr_tasks;
	bool			process;
	bool			threads;
	bool			children;
	bool			cold;
	bool			grown;
	bool			broken;
};

/**
 * struct cqm_cell - see above
 * @monr:	its monr
 * @target:	its target, or NULL if it only leads to other cells now
 * @above:	the cell above it, if any
 * @base:	the cgroup's monr above all those
 * @tasks:	the tasks that are in it and in no cell below
 * @entry:	in &cqm_tasks.cells
 * @idle:	in a list of cells that have no task any more
 * @hash:	by @target and the monr above
 * @census:	the last count that it was in, see cqm_pins_split_by()
 * @nr_tasks:	the tasks in it and below
 * @refs:	one for @target, one for each cell below
 * @watched:	@monr is
 * @pinned:	@monr is
 */
struct cqm_cell {
	struct cqm_monr		*monr;
	struct cqm_tasks	*target;
	struct cqm_cell		*above;
	struct cqm_monr		*base;
	struct list_head	tasks;
	struct list_head	entry;
	struct list_head	idle;
	struct hlist_node	hash;
	u64			census;
	unsigned int		nr_tasks;
	unsigned int		refs;
	bool			watched;
	bool			pinned;
};

/* cell.c */
extern spinlock_t cqm_tag_lock;
struct cqm_cell *cqm_cell_get(struct cqm_tasks *target, struct cqm_cell *above,
			      struct cqm_monr *base, bool has_run);
void cqm_cell_count(struct cqm_cell *cell, int nr);
bool cqm_cells_unsettled(void);
bool cqm_cells_settle(bool retire);
void cqm_cells_close(struct cqm_tasks *target);
int cqm_cells_pin(struct cqm_tasks *target, bool pin);
void cqm_cells_figure(struct cqm_tasks *target, unsigned int domain, enum cqm_event_id event,
		      struct cqm_figure *sum);
bool cqm_cells_broken(struct cqm_tasks *target);

/* tag.c */
int cqm_tags_init(void);
unsigned int cqm_task_targets(struct task_struct *task, struct cqm_tasks **targets);
int cqm_task_join(struct task_struct *task, struct cqm_tasks *target, bool has_run);
void cqm_task_rehome(struct task_struct *task);
unsigned int cqm_pins_split_by(struct cqm_monr *monr);
void cqm_tags_close(struct cqm_tasks *target);
void cqm_tags_merge(void);
bool cqm_any_tags(void);
void cqm_task_changed(struct task_struct *task, enum perf_task_change change);

/* task.c */
int cqm_tasks_get(struct cqm_target *target, struct perf_event *event, bool pin);
void cqm_tasks_warm(struct cqm_tasks *target);
void cqm_tasks_put(struct cqm_tasks *target, bool pin);

#endif /* _INTEL_CQM_TASK_H */
