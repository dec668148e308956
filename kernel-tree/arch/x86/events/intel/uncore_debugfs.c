// SPDX-License-Identifier: GPL-2.0-only
/*
 * A read-only view of the uncore registers in debugfs.
 *
 * The files last as long as the module, and so do the boxes; what comes and
 * goes is a box's access to its registers. uncore_box_exit() marks the box
 * inactive and then waits for an IPI to box->cpu before it lets go of them.
 * Registers are therefore read in an IPI to that CPU, if the box is active,
 * with cpus_read_lock() held to keep box->cpu the same.
 */
#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include <asm/msr.h>
#include "uncore.h"
#include "uncore_pci.h"
#include "uncore_regs.h"

static struct dentry *uncore_debugfs_dir;
static u32 uncore_global_status_msr;

/* One counter and its control, and what was read from them. */
struct uncore_slot {
	struct intel_uncore_box *box;
	/* Never scheduled: the box's accessors want an event to name a counter. */
	struct perf_event event;
	u64 control;
	u64 counter;
	int error;
};

static u64 uncore_read_control(struct intel_uncore_box *box, unsigned int offset)
{
	u32 control = 0;

	if (box->io_addr)
		return uncore_mmio_is_valid_offset(box, offset) ? readl(box->io_addr + offset) : 0;

	if (box->pmu->type->event_mask_ext && test_bit(UNCORE_BOX_FLAG_CTL_OFFS8, &box->flags))
		return uncore_pci_read64(box, offset);

	pci_read_config_dword(box->pci_dev, offset, &control);
	return control;
}

static void uncore_read_slot(void *info)
{
	struct uncore_slot *slot = info;
	struct intel_uncore_box *box = slot->box;
	struct hw_perf_event *hwc = &slot->event.hw;
	bool has_control = !uncore_pmc_freerunning(hwc->idx);

	if (!uncore_box_active(box))
		return;

	if (has_control)
		uncore_assign_regs(box, &slot->event);
	else
		hwc->event_base = uncore_freerunning_counter(box, &slot->event);

	if (box->pci_dev || box->io_addr) {
		if (has_control)
			slot->control = uncore_read_control(box, hwc->config_base);
		slot->counter = uncore_read_counter(box, &slot->event);
		slot->error = 0;
		return;
	}

	/* A type describes the largest part, and this one may have fewer MSRs. */
	slot->error = rdmsrq_safe(hwc->event_base, &slot->counter);
	if (!slot->error && has_control)
		slot->error = rdmsrq_safe(hwc->config_base, &slot->control);
}

static void uncore_show_slot(struct seq_file *m, struct uncore_slot *slot, int idx, u64 config)
{
	struct intel_uncore_box *box = slot->box;

	slot->event.hw.idx = idx;
	slot->event.hw.config = config;
	slot->error = -ENODEV;
	smp_call_function_single(box->cpu, uncore_read_slot, slot, 1);
	if (slot->error)
		return;

	seq_printf(m, "%s %d ", box->pmu->name, box->dieid);
	if (uncore_pmc_freerunning(idx))
		seq_printf(m, "free:%#llx -", config);
	else if (uncore_pmc_fixed(idx))
		seq_printf(m, "fixed 0x%llx", slot->control);
	else
		seq_printf(m, "%d 0x%llx", idx, slot->control);
	seq_printf(m, " 0x%llx\n", slot->counter);
}

static void uncore_show_box(struct seq_file *m, struct uncore_slot *slot)
{
	struct intel_uncore_pmu *pmu = slot->box->pmu;
	struct intel_uncore_type *type = pmu->type;

	/* Without a width, num_counters stands for counters of another kind. */
	for (int i = 0; type->perf_ctr_bits && i < type->num_counters; i++)
		uncore_show_slot(m, slot, i, 0);

	if (type->fixed_ctl && !(type->single_fixed && pmu->pmu_idx > 0))
		uncore_show_slot(m, slot, UNCORE_PMC_IDX_FIXED, 0);

	for (int t = 0; t < type->num_freerunning_types; t++) {
		for (int i = 0; i < type->freerunning[t].num_counters; i++)
			uncore_show_slot(m, slot, UNCORE_PMC_IDX_FREERUNNING,
					 uncore_freerunning_config(t, i));
	}
}

static void uncore_show_pmu(struct seq_file *m, struct uncore_slot *slot,
			    struct intel_uncore_pmu *pmu)
{
	guard(cpus_read_lock)();

	if (!uncore_pmu_available(pmu))
		return;

	for (int die = 0; die < uncore_max_dies(); die++) {
		slot->box = READ_ONCE(pmu->boxes[die]);
		if (slot->box && slot->box->cpu >= 0)
			uncore_show_box(m, slot);
	}
}

static void uncore_show_types(struct seq_file *m, struct uncore_slot *slot,
			      struct intel_uncore_type **types)
{
	for (; *types; types++) {
		for (int i = 0; i < (*types)->num_boxes; i++)
			uncore_show_pmu(m, slot, &(*types)->pmus[i]);
	}
}

static int uncore_boxes_show(struct seq_file *m, void *unused)
{
	struct uncore_slot *slot __free(kfree) = kzalloc_obj(*slot);

	if (!slot)
		return -ENOMEM;

	seq_puts(m, "# pmu die slot control counter\n");
	uncore_show_types(m, slot, uncore_msr_uncores);
	uncore_show_types(m, slot, uncore_pci_uncores);
	uncore_show_types(m, slot, uncore_mmio_uncores);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(uncore_boxes);

static int uncore_global_status_show(struct seq_file *m, void *unused)
{
	guard(cpus_read_lock)();

	seq_puts(m, "# die status\n");
	for (int die = 0; die < uncore_max_dies(); die++) {
		int cpu = uncore_die_to_cpu(die);
		u64 status;

		if (cpu >= 0 && !rdmsrq_safe_on_cpu(cpu, uncore_global_status_msr, &status))
			seq_printf(m, "%d 0x%llx\n", die, status);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(uncore_global_status);

void uncore_debugfs_init(u32 global_status_msr)
{
	uncore_debugfs_dir = debugfs_create_dir("intel_uncore", NULL);
	debugfs_create_file("boxes", 0400, uncore_debugfs_dir, NULL, &uncore_boxes_fops);

	uncore_global_status_msr = global_status_msr;
	if (global_status_msr)
		debugfs_create_file("global_status", 0400, uncore_debugfs_dir, NULL,
				    &uncore_global_status_fops);
}

void uncore_debugfs_exit(void)
{
	debugfs_remove(uncore_debugfs_dir);
}
