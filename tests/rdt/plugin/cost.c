// SPDX-License-Identifier: GPL-2.0
/* What the kernel spends: instructions, MSR accesses, interrupts and time with them off. */

#include "model.h"

/* Translated code updates and tests these without calling the plugin. */
struct cpu_costs {
	uint64_t spent[NR_COSTS];
	uint64_t watching;
	uint64_t irqs_off_for;
};

struct block {
	uint64_t address;
	uint64_t length;	/* in instructions */
	uint64_t watched;	/* instructions that it ran while watching */
};

static struct qemu_plugin_scoreboard *scoreboard;
static GHashTable *interrupts[MAX_CPUS];	/* count by handler */
static GPtrArray *blocks;

static struct cpu_costs *cpu_costs(unsigned int cpu)
{
	return qemu_plugin_scoreboard_find(scoreboard, cpu);
}

void cost_init(void)
{
	scoreboard = qemu_plugin_scoreboard_new(sizeof(struct cpu_costs));
	blocks = g_ptr_array_new();
	for (unsigned int cpu = 0; cpu < params.cpus; cpu++)
		interrupts[cpu] = g_hash_table_new(NULL, NULL);
}

/* Count a new block's instructions, and call @watcher before it while watching. */
void cost_instrument(struct qemu_plugin_tb *tb, qemu_plugin_vcpu_udata_cb_t watcher)
{
	qemu_plugin_u64 watching = { scoreboard, offsetof(struct cpu_costs, watching) };
	qemu_plugin_u64 instructions = {
		scoreboard, offsetof(struct cpu_costs, spent[COST_INSTRUCTIONS])
	};
	struct block *block = g_new0(struct block, 1);
	bool in_kernel = (int64_t)qemu_plugin_tb_vaddr(tb) < 0;

	block->address = qemu_plugin_tb_vaddr(tb);
	block->length = qemu_plugin_tb_n_insns(tb);
	g_ptr_array_add(blocks, block);
	qemu_plugin_register_vcpu_tb_exec_cond_cb(tb, watcher, QEMU_PLUGIN_CB_R_REGS,
						  QEMU_PLUGIN_COND_NE, watching, 0, block);

	/* One by one, because a fault or an access to a device leaves the block early. */
	for (size_t i = 0; in_kernel && i < block->length; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);

		qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(insn,
								    QEMU_PLUGIN_INLINE_ADD_U64,
								    instructions, 1);
	}
}

void cost_add(enum cost cost, unsigned int cpu)
{
	cpu_costs(cpu)->spent[cost]++;
}

void cost_interrupt(unsigned int cpu, uint64_t handler)
{
	void *key = GSIZE_TO_POINTER(handler);
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(interrupts[cpu], key));

	g_hash_table_insert(interrupts[cpu], key, GSIZE_TO_POINTER(count + 1));
	/* An idle CPU runs no block between enabling interrupts and taking one. */
	cpu_costs(cpu)->irqs_off_for = 0;
}

void cost_block(unsigned int cpu, void *data, bool irqs_off)
{
	struct cpu_costs *costs = cpu_costs(cpu);
	struct block *block = data;

	block->watched += block->length;
	costs->irqs_off_for = irqs_off ? costs->irqs_off_for + block->length : 0;
	costs->spent[COST_IRQS_OFF] = MAX(costs->spent[COST_IRQS_OFF], costs->irqs_off_for);
}

static int hottest_first(const void *a, const void *b)
{
	const struct block *const *first = a, *const *second = b;

	return ((*first)->watched < (*second)->watched) - ((*first)->watched > (*second)->watched);
}

void cost_watch(bool on)
{
	for (unsigned int cpu = 0; cpu < params.cpus; cpu++) {
		cpu_costs(cpu)->watching = on;
		cpu_costs(cpu)->irqs_off_for = 0;
		if (on)
			cpu_costs(cpu)->spent[COST_IRQS_OFF] = 0;
	}
	for (unsigned int i = 0; on && i < blocks->len; i++)
		((struct block *)blocks->pdata[i])->watched = 0;
	if (!on)
		g_ptr_array_sort(blocks, hottest_first);
}

uint64_t cost_hot(enum marker_op op, uint64_t rank)
{
	const struct block *block;

	if (rank >= blocks->len)
		return 0;
	block = blocks->pdata[rank];
	return op == OP_HOT_BLOCK ? block->address : block->watched;
}

/* Only the sum means anything: translated code adds to its translator's count. */
uint64_t cost_read(enum cost cost)
{
	uint64_t result = 0;

	for (unsigned int cpu = 0; cpu < params.cpus; cpu++) {
		uint64_t spent = cpu_costs(cpu)->spent[cost];

		result = cost == COST_IRQS_OFF ? MAX(result, spent) : result + spent;
	}
	return result;
}

uint64_t cost_interrupts(int64_t handler, int64_t selector)
{
	uint64_t sum = 0;
	GHashTableIter iter;
	void *key, *count;

	for (unsigned int cpu = 0; cpu < params.cpus; cpu++) {
		if (!selects(selector, cpu))
			continue;
		g_hash_table_iter_init(&iter, interrupts[cpu]);
		while (g_hash_table_iter_next(&iter, &key, &count)) {
			if (handler == ANY || key == GSIZE_TO_POINTER(handler))
				sum += GPOINTER_TO_SIZE(count);
		}
	}
	return sum;
}
