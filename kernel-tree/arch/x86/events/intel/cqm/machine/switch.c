// SPDX-License-Identifier: GPL-2.0
/*
 * The switch path. core/core.h numbers its steps, and goes through its races.
 */

#include <linux/resctrl.h>
#include <linux/smp.h>

#include "machine.h"

#define CQM_CHOOSING	((struct cqm_claim *)1)

/**
 * struct cqm_cpu - lets others see what a CPU has chosen
 * @task:	the task that it last chose for, which is the one that it runs
 * @claim:	what it chose: a claim, NULL for none, or CQM_CHOOSING
 * @group:	what resctrl chose
 * @pool:	its pool while it is online
 * @plain_pool:	the same, but CQM_NO_POOL while it is isolated
 */
struct cqm_cpu {
	struct task_struct	*task;
	struct cqm_claim	*claim;
	u32			group;
	unsigned int		pool;
	unsigned int		plain_pool;
};

static DEFINE_PER_CPU(struct cqm_cpu, cqm_cpu) = { .pool = CQM_NO_POOL, .plain_pool = CQM_NO_POOL };

static bool cqm_switch_on;

static __always_inline struct cqm_monr *cqm_task_monr(struct task_struct *task)
{
	struct perf_task_tag *tag = rcu_dereference_all(task->perf_tag);

	if (tag)
		return READ_ONCE(tag->monr);
	return cqm_cgroup_monr(task);
}

/* Step 1. */
static __always_inline void cqm_cpu_announce(struct cqm_cpu *cpu, struct task_struct *task,
					     u32 group)
{
	WRITE_ONCE(cpu->claim, CQM_CHOOSING);
	WRITE_ONCE(cpu->group, group);
	xchg(&cpu->task, task);
}

static struct cqm_claim *cqm_cpu_choose(struct cqm_cpu *cpu, struct task_struct *task, u32 group)
{
	struct cqm_claim *claim = cqm_choose(&cqm_core, cqm_task_monr(task), cpu->pool, group);

	/* What nobody monitors on an isolated CPU need not follow the root from lease to lease. */
	if (claim && !claim->monr->parent && READ_ONCE(cpu->plain_pool) == CQM_NO_POOL)
		return cqm_choose_own(&cqm_core, cpu->pool, group);
	return claim;
}

static noinline u32 cqm_sched_in_slow(struct task_struct *task, u32 group, struct cqm_cpu *cpu)
{
	struct cqm_claim *claim;

	if (cpu->pool >= cqm_core.config.nr_pools)
		return group;

	cqm_cpu_announce(cpu, task, group);
	claim = cqm_cpu_choose(cpu, task, group);
	/* Step 4, which must follow step 3. */
	smp_store_release(&cpu->claim, claim);
	if (likely(claim))
		return claim->id;

	/* On unmount, tasks leave a group only after it has gone. */
	if (READ_ONCE(cqm_core.pools[cpu->pool].groups[group]))
		cqm_worker_kick();
	return group;
}

static u32 cqm_sched_in(struct task_struct *task, u32 group)
{
	struct cqm_cpu *cpu = this_cpu_ptr(&cqm_cpu);
	struct cqm_claim *claim;

	if (group || unlikely(READ_ONCE(cpu->plain_pool) >= cqm_core.config.nr_pools))
		return cqm_sched_in_slow(task, group, cpu);

	cqm_cpu_announce(cpu, task, 0);
	claim = cqm_choose(&cqm_core, cqm_task_monr(task), cpu->pool, 0);
	/* Step 4, which must follow step 3. */
	smp_store_release(&cpu->claim, claim);
	return claim->id;
}

/* Make this CPU choose again. Interrupts must be off. */
void cqm_switch_refresh(void)
{
	resctrl_arch_sync_cpu_closid_rmid(NULL);
}

/* A CPU chooses with interrupts off, so the wait is short. */
static struct cqm_claim *cqm_cpu_claim(struct cqm_cpu *cpu)
{
	return smp_cond_load_acquire(&cpu->claim, VAL != CQM_CHOOSING);
}

/* Step B. */
void cqm_switch_mark(const struct cpumask *cpus)
{
	unsigned int nr;

	lockdep_assert_held(&cqm_mutex);
	if (!cqm_switch_on)
		return;

	/* Pairs with the xchg() in cqm_sched_in(). */
	smp_mb();
	for_each_cpu(nr, cpus) {
		struct cqm_claim *claim = cqm_cpu_claim(per_cpu_ptr(&cqm_cpu, nr));

		if (claim)
			cqm_claim_mark(claim);
	}
}

static void cqm_cpu_set_plain(unsigned int nr)
{
	struct cqm_cpu *cpu = per_cpu_ptr(&cqm_cpu, nr);
	unsigned int pool = cqm_cpu_isolated(nr) ? CQM_NO_POOL : cpu->pool;

	if (cpu->plain_pool != pool)
		WRITE_ONCE(cpu->plain_pool, pool);
}

/* Go through the switch path on a CPU's behalf, to see if it must do so itself. */
static bool cqm_cpu_is_stale(int nr, void *unused)
{
	struct cqm_cpu *cpu = per_cpu_ptr(&cqm_cpu, nr);
	struct task_struct *task;
	struct cqm_claim *claim;
	u32 group;

	/* cpusets isolate CPUs at any time. */
	cqm_cpu_set_plain(nr);

	guard(rcu)();
	/* The task, then what was chosen for it, then the task again. */
	task = smp_load_acquire(&cpu->task);
	claim = cqm_cpu_claim(cpu);
	group = READ_ONCE(cpu->group);
	if (!task || cpu->pool == CQM_NO_POOL)
		return false;

	/* It has chosen since the change, so it is right once it has finished. */
	if (READ_ONCE(cpu->task) != task) {
		cqm_cpu_claim(cpu);
		return false;
	}
	return cqm_cpu_choose(cpu, task, group) != claim;
}

/* Step b. Only the CPUs whose claim changes are interrupted. */
void cqm_switch_sync(const struct cpumask *cpus)
{
	lockdep_assert_held(&cqm_mutex);
	if (!cqm_switch_on)
		return;

	/* Pairs with the xchg() in cqm_sched_in(). */
	smp_mb();
	on_each_cpu_cond_mask(cqm_cpu_is_stale, resctrl_arch_sync_cpu_closid_rmid, NULL, true,
			      cpus);
}

/* This CPU has come to a pool, or has left it for CQM_NO_POOL. */
void cqm_switch_set_pool(unsigned int pool)
{
	guard(irqsave)();
	*this_cpu_ptr(&cqm_cpu) = (struct cqm_cpu) { .pool = pool };
	cqm_cpu_set_plain(smp_processor_id());
	if (cqm_switch_on)
		cqm_switch_refresh();
}

/* @task may be in a resctrl group: have a slot ready for it. */
void cqm_task_expect(struct task_struct *task)
{
	u32 group = READ_ONCE(task->rmid);
	struct cqm_monr *monr;

	lockdep_assert_held(&cqm_mutex);
	if (!group || !cqm_switch_on)
		return;

	scoped_guard(rcu)
		monr = cqm_task_monr(task);
	cqm_monr_expect(&cqm_core, monr, group);
}

/* Call both with a core in which nothing is watched, and without cqm_mutex. */
void cqm_switch_enable(void)
{
	unsigned int nr;

	scoped_guard(cqm) {
		for_each_possible_cpu(nr) {
			per_cpu(cqm_cpu.task, nr) = NULL;
			per_cpu(cqm_cpu.claim, nr) = NULL;
			cqm_cpu_set_plain(nr);
		}
		cqm_switch_on = true;
	}
	resctrl_arch_set_rmid_hook(cqm_sched_in);
	on_each_cpu(resctrl_arch_sync_cpu_closid_rmid, NULL, true);

	guard(cqm)();
	cqm_core.unhooked = false;
	cqm_sweep(&cqm_core);
}

void cqm_switch_disable(void)
{
	scoped_guard(cqm) {
		cqm_switch_on = false;
		cqm_core.unhooked = true;
		cqm_sweep(&cqm_core);
	}
	resctrl_arch_clear_rmid_hook();
}
