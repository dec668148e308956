// SPDX-License-Identifier: GPL-2.0
/*
 * The fixture of the uncore KUnit suites, which plays both the hardware and
 * the perf core. Included by uncore.c.
 */
#include <kunit/resource.h>
#include <linux/sizes.h>
#include <linux/unaligned.h>

#include "uncore_fixture.h"

/* Room for MSRs 0 to 0x3fff, and so for any configuration space or MMIO box. */
#define FIXTURE_REGS_SIZE	SZ_128K

static struct uncore_fixture *box_to_fixture(struct intel_uncore_box *box)
{
	return container_of(box->pmu, struct uncore_fixture, pmu);
}

static void *fixture_reg(struct uncore_fixture *f, unsigned int reg)
{
	return f->regs + (f->bus == UNCORE_FIXTURE_MSR ? reg * sizeof(u64) : reg);
}

u64 uncore_fixture_get(struct uncore_fixture *f, unsigned int reg)
{
	return get_unaligned_le64(fixture_reg(f, reg));
}

void uncore_fixture_set(struct uncore_fixture *f, unsigned int reg, u64 value)
{
	put_unaligned_le64(value, fixture_reg(f, reg));
}

static u64 *fixture_access_msr(struct intel_uncore_box *box, unsigned int msr)
{
	struct uncore_fixture *f = box_to_fixture(box);

	f->accesses++;
	return fixture_reg(f, msr);
}

static void fixture_msr_touch_box(struct intel_uncore_box *box)
{
	box_to_fixture(box)->accesses++;
}

static void fixture_msr_enable_event(struct intel_uncore_box *box, struct perf_event *event)
{
	*fixture_access_msr(box, event->hw.config_base) = event->hw.config | UNCORE_FIXTURE_ENABLE;
}

static void fixture_msr_disable_event(struct intel_uncore_box *box, struct perf_event *event)
{
	*fixture_access_msr(box, event->hw.config_base) = 0;
}

static u64 fixture_msr_read_counter(struct intel_uncore_box *box, struct perf_event *event)
{
	return *fixture_access_msr(box, event->hw.event_base);
}

static int fixture_init_box(struct intel_uncore_box *box)
{
	struct uncore_fixture *f = box_to_fixture(box);

	if (f->bus == UNCORE_FIXTURE_MMIO)
		box->io_addr = (void __force __iomem *)f->regs;
	return 0;
}

static void fixture_exit_box(struct intel_uncore_box *box)
{
	box->io_addr = NULL;
}

static int fixture_pci_read(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 *val)
{
	struct uncore_fixture *f = bus->sysdata;

	f->accesses++;
	*val = 0;
	memcpy(val, fixture_reg(f, where), min_t(size_t, size, sizeof(*val)));
	return PCIBIOS_SUCCESSFUL;
}

static int fixture_pci_write(struct pci_bus *bus, unsigned int devfn, int where, int size, u32 val)
{
	struct uncore_fixture *f = bus->sysdata;

	f->accesses++;
	memcpy(fixture_reg(f, where), &val, min_t(size_t, size, sizeof(val)));
	return PCIBIOS_SUCCESSFUL;
}

static struct pci_ops fixture_pci_ops = {
	.read	= fixture_pci_read,
	.write	= fixture_pci_write,
};

static int fixture_die(void)
{
	return topology_logical_die_id(UNCORE_FIXTURE_CPU);
}

static int fixture_probe_pci(struct uncore_fixture *f)
{
	f->pci_bus.ops = &fixture_pci_ops;
	f->pci_bus.sysdata = f;
	f->pci_dev.bus = &f->pci_bus;

	return uncore_pci_pmu_register(&f->pci_dev, &f->type, &f->pmu, fixture_die());
}

static int fixture_bring_online(struct uncore_fixture *f)
{
	struct intel_uncore_type *types[] = { &f->type, NULL };

	f->ops.init_box = fixture_init_box;
	f->ops.exit_box = fixture_exit_box;
	if (f->bus == UNCORE_FIXTURE_MSR) {
		f->ops.enable_box = fixture_msr_touch_box;
		f->ops.disable_box = fixture_msr_touch_box;
		f->ops.enable_event = fixture_msr_enable_event;
		f->ops.disable_event = fixture_msr_disable_event;
		f->ops.read_counter = fixture_msr_read_counter;
	}

	allocate_boxes(types, fixture_die(), UNCORE_FIXTURE_CPU);
	if (!f->pmu.boxes[fixture_die()])
		return -ENOMEM;

	atomic_set(&f->pmu.boxes[fixture_die()]->refcnt, 1);
	return uncore_box_setup(&f->pmu, f->pmu.boxes[fixture_die()]);
}

static void fixture_forget_dies(void *unused)
{
	__uncore_max_dies = 0;
}

static void fixture_free_box(void *data)
{
	struct uncore_fixture *f = data;

	kfree(f->pmu.boxes[fixture_die()]);
}

struct uncore_fixture *uncore_fixture_new(struct kunit *test, enum uncore_fixture_bus bus,
					  const struct intel_uncore_type *type, int pmu_idx)
{
	struct uncore_fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);

	/* Under a hypervisor, the driver gives up before it counts the dies. */
	if (!uncore_max_dies()) {
		__uncore_max_dies = fixture_die() + 1;
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, fixture_forget_dies, f), 0);
	}

	f->test = test;
	f->bus = bus;
	f->regs = kunit_kzalloc(test, FIXTURE_REGS_SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, f->regs);
	mutex_init(&f->ctx.mutex);

	if (type->ops)
		f->ops = *type->ops;
	f->type = *type;
	f->type.ops = &f->ops;
	f->type.pmus = &f->pmu;
	f->type.num_boxes = 1;
	f->type.unconstrainted = (struct event_constraint)
		__EVENT_CONSTRAINT(0, BIT_ULL(type->num_counters) - 1, 0, type->num_counters, 0, 0);

	f->pmu.type = &f->type;
	f->pmu.pmu_idx = pmu_idx;
	f->pmu.boxes = kunit_kcalloc(test, uncore_max_dies(), sizeof(*f->pmu.boxes), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, f->pmu.boxes);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, fixture_free_box, f), 0);

	/* As if a box on another die had registered the PMU, and kept it so. */
	atomic_set(&f->pmu.activeboxes, 1);
	uncore_pmu_set_registered(&f->pmu);

	if (bus == UNCORE_FIXTURE_PCI)
		KUNIT_ASSERT_EQ(test, fixture_probe_pci(f), 0);
	else
		KUNIT_ASSERT_EQ(test, fixture_bring_online(f), 0);

	f->box = f->pmu.boxes[fixture_die()];
	f->box->cpu = UNCORE_FIXTURE_CPU;
	return f;
}

static void fixture_close(void *data)
{
	struct perf_event *event = data;

	if (event->state == PERF_EVENT_STATE_ACTIVE)
		uncore_fixture_del(event);
}

struct perf_event *uncore_fixture_try_open(struct uncore_fixture *f, struct perf_event *leader,
					   const struct perf_event_attr *attr)
{
	struct perf_event *event = kunit_kzalloc(f->test, sizeof(*event), GFP_KERNEL);
	int ret;

	KUNIT_ASSERT_NOT_NULL(f->test, event);
	event->attr = *attr;
	event->hw.sample_period = attr->sample_period;
	event->pmu = &f->pmu.pmu;
	event->ctx = &f->ctx;
	event->cpu = UNCORE_FIXTURE_CPU;
	event->state = PERF_EVENT_STATE_INACTIVE;
	event->group_leader = leader ?: event;
	INIT_LIST_HEAD(&event->sibling_list);

	mutex_lock(&f->ctx.mutex);
	ret = uncore_pmu_event_init(event);
	mutex_unlock(&f->ctx.mutex);
	if (ret)
		return ERR_PTR(ret);

	if (leader)
		list_add_tail(&event->sibling_list, &leader->sibling_list);
	KUNIT_ASSERT_EQ(f->test, kunit_add_action_or_reset(f->test, fixture_close, event), 0);
	return event;
}

int uncore_fixture_open_error(struct uncore_fixture *f, struct perf_event *leader,
			      u64 config, u64 config1)
{
	struct perf_event_attr attr = { .config = config, .config1 = config1 };

	return PTR_ERR_OR_ZERO(uncore_fixture_try_open(f, leader, &attr));
}

struct perf_event *uncore_fixture_open(struct uncore_fixture *f, u64 config, u64 config1)
{
	struct perf_event_attr attr = { .config = config, .config1 = config1 };
	struct perf_event *event = uncore_fixture_try_open(f, NULL, &attr);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, event);
	return event;
}

struct perf_event *uncore_fixture_start(struct uncore_fixture *f, u64 config, u64 config1)
{
	struct perf_event *event = uncore_fixture_open(f, config, config1);

	KUNIT_ASSERT_EQ(f->test, uncore_fixture_add(event), 0);
	return event;
}

/* The perf core calls the PMU on the event's CPU, with interrupts disabled. */
struct fixture_call {
	struct perf_event *event;
	int ret;
};

static int fixture_call(struct perf_event *event, smp_call_func_t func)
{
	struct fixture_call call = { .event = event };

	return smp_call_function_single(event->cpu, func, &call, 1) ?: call.ret;
}

static void fixture_add(void *info)
{
	struct fixture_call *call = info;

	uncore_pmu_disable(call->event->pmu);
	call->ret = uncore_pmu_event_add(call->event, PERF_EF_START);
	uncore_pmu_enable(call->event->pmu);
	if (!call->ret)
		call->event->state = PERF_EVENT_STATE_ACTIVE;
}

static void fixture_del(void *info)
{
	struct fixture_call *call = info;

	uncore_pmu_disable(call->event->pmu);
	uncore_pmu_event_del(call->event, 0);
	uncore_pmu_enable(call->event->pmu);
	call->event->state = PERF_EVENT_STATE_INACTIVE;
}

static void fixture_read(void *info)
{
	struct fixture_call *call = info;

	if (call->event->state == PERF_EVENT_STATE_ACTIVE)
		uncore_pmu_event_read(call->event);
}

int uncore_fixture_add(struct perf_event *event)
{
	return fixture_call(event, fixture_add);
}

void uncore_fixture_del(struct perf_event *event)
{
	fixture_call(event, fixture_del);
}

u64 uncore_fixture_read(struct perf_event *event)
{
	fixture_call(event, fixture_read);
	return local64_read(&event->count);
}
