// SPDX-License-Identifier: GPL-2.0
/*
 * The one core, its lock, and the worker that calls it when it is due
 */

#include <linux/irq_work.h>
#include <linux/ktime.h>
#include <linux/resctrl.h>
#include <linux/workqueue.h>

#include "machine.h"

/* Covers the core and the rest of the driver, see core/core.h. Its holder can be boosted. */
DEFINE_RT_MUTEX(cqm_mutex);
struct cqm_core cqm_core;
bool cqm_running;
bool cqm_incomplete;

static u64 cqm_work_due = U64_MAX;
static void (*cqm_worker_idle)(void);

static void cqm_workfn(struct work_struct *work)
{
	scoped_guard(cqm) {
		cqm_work_due = U64_MAX;
		if (cqm_running)
			cqm_tick(&cqm_core);
	}
	cqm_worker_idle();
}

static DECLARE_DELAYED_WORK(cqm_work, cqm_workfn);
static DECLARE_WORK(cqm_work_now, cqm_workfn);

void cqm_lock(void)
{
	rt_mutex_lock(&cqm_mutex);
	/* Users set it through resctrl, at any time. */
	cqm_core.config.threshold = READ_ONCE(resctrl_rmid_realloc_threshold);
}

/* Whatever was done under the lock can have brought the core's next tick forward. */
void cqm_unlock(void)
{
	u64 due = cqm_running ? cqm_next_tick(&cqm_core) : U64_MAX;

	if (due < cqm_work_due) {
		s64 delay = due - ktime_get_ns();

		cqm_work_due = due;
		mod_delayed_work(system_dfl_wq, &cqm_work, nsecs_to_jiffies(max(delay, 0)) + 1);
	}
	rt_mutex_unlock(&cqm_mutex);
}

static void cqm_kickfn(struct irq_work *work)
{
	queue_work(system_dfl_wq, &cqm_work_now);
}

static DEFINE_IRQ_WORK(cqm_kick, cqm_kickfn);

/* Have the worker run now. Even the switch path may call this. */
void cqm_worker_kick(void)
{
	irq_work_queue(&cqm_kick);
}

/* @idle is called after each tick, with no lock held. */
void __init cqm_worker_init(void (*idle)(void))
{
	cqm_worker_idle = idle;
}
