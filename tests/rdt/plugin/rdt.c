// SPDX-License-Identifier: GPL-2.0
/* The plugin's entry points: find CPUID, RDMSR, WRMSR and the marker, and carry them out. */

#include <stdio.h>

#include "model.h"

#define RESET_VECTOR	0xfffffff0
#define STATIC_START	0x400000	/* where a static program is linked */
#define STATIC_END	0x1000000
#define APIC_ID_ADDRESS	0xfee00020
#define APIC_ID_BYTE	3
#define PAGE_BYTES	4096
#define QUESTION_BYTES	2		/* the length of CPUID, and of RDMSR */
#define EFLAGS_IF	0x200
#define MAX_INSN_BYTES	15

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct params params = { .snc = 1 };

/* One lock for the whole model. */
static GMutex lock;

enum reg { RAX, RBX, RCX, RDX, RSI, RDI, EFLAGS, NR_REGS };

static const char *const reg_names[] = { "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "eflags" };

/* The same handles serve every CPU: they reach the one that is running. */
static struct qemu_plugin_register *handles[NR_REGS];

static GByteArray *scratch(size_t size)
{
	static __thread GByteArray *buffer;

	if (!buffer)
		buffer = g_byte_array_new();
	return g_byte_array_set_size(buffer, size);
}

static uint64_t get_reg(enum reg reg)
{
	GByteArray *buffer = scratch(0);
	uint64_t value = 0;

	if (!qemu_plugin_read_register(handles[reg], buffer))
		g_error("cannot read %s", reg_names[reg]);
	memcpy(&value, buffer->data, MIN(buffer->len, sizeof(value)));
	return value;
}

static void set_reg(enum reg reg, uint64_t value)
{
	GByteArray *buffer = scratch(sizeof(value));

	memcpy(buffer->data, &value, sizeof(value));
	if (!qemu_plugin_write_register(handles[reg], buffer))
		g_error("cannot write %s", reg_names[reg]);
}

/*
 * Take the lock, and return the running CPU. When all CPUs share one thread, as under -icount,
 * the index that QEMU 11 gives a callback is that of the CPU which translated the block. So ask
 * the local APIC. Its IDs are the CPUs' numbers, but for padding each cache's to a power of two.
 */
static unsigned int enter(void)
{
	unsigned int bits = id_bits(params.cpus_per_cache), id, cpu;
	GByteArray *bytes = scratch(0);

	if (qemu_plugin_read_memory_hwaddr(APIC_ID_ADDRESS, bytes, sizeof(uint32_t)))
		g_error("cannot tell which CPU is running");
	id = bytes->data[APIC_ID_BYTE];
	cpu = (id >> bits) * params.cpus_per_cache + id % (1U << bits);
	if (cpu >= params.cpus)
		g_error("no CPU has APIC ID %u", id);
	g_mutex_lock(&lock);
	return cpu;
}

static void leave(void)
{
	g_mutex_unlock(&lock);
}

/*
 * CPUID and RDMSR run as QEMU has them, and their results are replaced before the next
 * instruction. Stepping over them with qemu_plugin_set_pc() would lose the lazily kept flags.
 * If one ends its block, an interrupt may come first, and then that replaces them.
 */
static struct answer {
	struct cpuid_regs regs;
	bool due;
	bool cpuid;
} answers[MAX_CPUS];

static void promise(unsigned int cpu, struct cpuid_regs regs, bool cpuid)
{
	answers[cpu] = (struct answer){ .regs = regs, .due = true, .cpuid = cpuid };
}

static void deliver(unsigned int cpu)
{
	struct answer *answer = &answers[cpu];

	if (answer->due) {
		set_reg(RAX, answer->regs.eax);
		set_reg(RDX, answer->regs.edx);
		if (answer->cpuid) {
			set_reg(RBX, answer->regs.ebx);
			set_reg(RCX, answer->regs.ecx);
		}
		answer->due = false;
	}
}

static void on_answer_due(unsigned int translator, void *unused)
{
	deliver(enter());
	leave();
}

static void on_cpuid(unsigned int translator, void *unused)
{
	unsigned int cpu = enter();
	struct cpuid_regs regs;

	if (cpuid_answer(cpu, get_reg(RAX), get_reg(RCX), &regs))
		promise(cpu, regs, true);
	leave();
}

static void on_rdmsr(unsigned int translator, void *unused)
{
	uint32_t msr = get_reg(RCX);
	unsigned int cpu;
	uint64_t value;

	if (!msr_is_modelled(msr))
		return;
	cpu = enter();
	if (get_reg(EFLAGS) & EFLAGS_IF)
		cost_irqs_on(cpu);
	value = msr_read(cpu, msr);
	promise(cpu, (struct cpuid_regs){ .eax = value, .edx = value >> 32 }, false);
	leave();
}

/* QEMU ignores a write to a register that it does not know. */
static void on_wrmsr(unsigned int translator, void *unused)
{
	uint32_t msr = get_reg(RCX);
	uint64_t value;

	if (!msr_is_modelled(msr))
		return;
	value = get_reg(RDX) << 32 | (uint32_t)get_reg(RAX);
	msr_write(enter(), msr, value);
	leave();
}

/* A stretch with interrupts off starts here or with an interrupt, so the last one has ended. */
static void on_cli(unsigned int translator, void *unused)
{
	if (!cost_in_stretch() || !(get_reg(EFLAGS) & EFLAGS_IF))
		return;
	cost_irqs_on(enter());
	leave();
}

static int64_t run_op(unsigned int cpu, enum marker_op op, const int64_t arg[MARKER_ARGS])
{
	switch (op) {
	case OP_TOUCH:
	case OP_STREAM:
	case OP_BYPASS:
	case OP_REMOTE:
	case OP_WRITE:
	case OP_WRITE_STREAM:
		traffic_run(cpu, op, arg[0], arg[1], arg[2]);
		return 0;
	case OP_RESIDENT:
		return traffic_truth(arg[0], arg[1]).resident;
	case OP_TOTAL:
		return traffic_truth(arg[0], arg[1]).total;
	case OP_LOCAL:
		return traffic_truth(arg[0], arg[1]).local;
	case OP_LOG:
		return log_words(arg);
	case OP_LOG_TRUTH:
		return log_truth(arg[0], arg[1], arg[2]);
	case OP_ASSOC:
		return counters_assoc(cpu);
	case OP_FLUSH:
		traffic_forget(arg[0]);
		return 0;
	case OP_PRESET:
		counters_preset(arg[0], arg[1], arg[2]);
		return 0;
	case OP_FAULT:
		counters_fault(arg[0], arg[1], arg[2], arg[3]);
		return 0;
	case OP_COST:
		return (uint64_t)arg[0] < NR_COSTS ? (int64_t)cost_read(arg[0]) : BAD_REQUEST;
	case OP_INTERRUPTS:
		return cost_interrupts(arg[0], arg[1]);
	case OP_WATCH:
		cost_watch(arg[0]);
		return 0;
	case OP_HOT_BLOCK:
	case OP_HOT_COUNT:
		return cost_hot(op, arg[0]);
	case OP_WATCHED:
		return cost_watched(arg[0], arg[1]);
	}
	return BAD_REQUEST;
}

static void on_marker(unsigned int translator, void *unused)
{
	int64_t args[MARKER_ARGS] = { get_reg(RDI), get_reg(RSI), get_reg(RDX), get_reg(RCX) };
	enum marker_op op = get_reg(RAX);

	set_reg(RAX, run_op(enter(), op, args));
	leave();
}

static void on_access(unsigned int translator, qemu_plugin_meminfo_t info, uint64_t vaddr,
		      void *unused)
{
	uint64_t physical = qemu_plugin_hwaddr_phys_addr(qemu_plugin_get_hwaddr(info, vaddr));

	traffic_real(enter(), physical, qemu_plugin_mem_is_store(info));
	leave();
}

/* QEMU does not work out the operand's address, so every line of the cache goes. */
static void on_clflush(unsigned int translator, void *unused)
{
	traffic_clflush(enter());
	leave();
}

/* The firmware starts here at power-on, and again on waking from suspend to RAM. */
static void on_reset(unsigned int translator, void *unused)
{
	enter();
	traffic_forget(ANY);
	control_power_on();
	counters_power_on();
	leave();
}

/* Also for exceptions. Here QEMU does pass the running CPU. */
static void on_interrupt(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from,
			 uint64_t to, void *unused)
{
	g_mutex_lock(&lock);
	deliver(cpu);
	if (type == QEMU_PLUGIN_DISCON_INTERRUPT)
		cost_interrupt(cpu, to);
	leave();
}

/* It tests for itself, because guests crashed under QEMU 11's conditional callbacks. */
static void on_block(unsigned int translator, void *block)
{
	bool irqs_off;

	if (!cost_run_block(block))
		return;
	irqs_off = !(get_reg(EFLAGS) & EFLAGS_IF);
	cost_watch_block(enter(), block, irqs_off);
	leave();
}

#define PATTERN(callback, ...) \
	{ callback, sizeof((uint8_t[]){ __VA_ARGS__ }), { __VA_ARGS__ } }
#define MARKER_PATTERN(...)	PATTERN(on_marker, __VA_ARGS__)

static const struct pattern {
	qemu_plugin_vcpu_udata_cb_t callback;
	size_t size;
	uint8_t bytes[MAX_INSN_BYTES];
} patterns[] = {
	PATTERN(on_cpuid, 0x0f, 0xa2),
	PATTERN(on_cli, 0xfa),
	PATTERN(on_rdmsr, 0x0f, 0x32),
	PATTERN(on_wrmsr, 0x0f, 0x30),
	PATTERN(on_wrmsr, 0x3e, 0x0f, 0x30),	/* padded to the length of WRMSRNS */
	MARKER_BYTES(MARKER_PATTERN),
};

static qemu_plugin_vcpu_udata_cb_t match(const uint8_t *bytes, size_t size)
{
	for (const struct pattern *p = patterns; p < patterns + G_N_ELEMENTS(patterns); p++) {
		if (size == p->size && !memcmp(bytes, p->bytes, size))
			return p->callback;
	}
	return NULL;
}

static bool asks(qemu_plugin_vcpu_udata_cb_t callback)
{
	return callback == on_cpuid || callback == on_rdmsr;
}

static void hook(struct qemu_plugin_insn *insn, qemu_plugin_vcpu_udata_cb_t callback)
{
	qemu_plugin_register_vcpu_insn_exec_cb(insn, callback, QEMU_PLUGIN_CB_RW_REGS, NULL);
}

/* Returns whether the instruction may leave an answer due. */
static bool instrument(struct qemu_plugin_insn *insn)
{
	uint8_t bytes[MAX_INSN_BYTES];
	size_t size = qemu_plugin_insn_data(insn, bytes, sizeof(bytes));
	qemu_plugin_vcpu_udata_cb_t callback = match(bytes, size);

	if (callback)
		hook(insn, callback);
	return asks(callback);
}

/* Whether the previous block may have ended with CPUID or RDMSR. */
static bool follows_question(struct qemu_plugin_insn *insn)
{
	const uint8_t *code = qemu_plugin_insn_haddr(insn);

	if (!code || qemu_plugin_insn_vaddr(insn) % PAGE_BYTES < QUESTION_BYTES)
		return true;
	return asks(match(code - QUESTION_BYTES, QUESTION_BYTES));
}

static void instrument_loads(struct qemu_plugin_insn *insn)
{
	g_autofree char *text = qemu_plugin_insn_disas(insn);

	if (g_str_has_prefix(text, "clflush"))
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_clflush, QEMU_PLUGIN_CB_NO_REGS,
						       NULL);
	else
		qemu_plugin_register_vcpu_mem_cb(insn, on_access, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, NULL);
}

static void on_translation(struct qemu_plugin_tb *tb, void *unused)
{
	uint64_t address = qemu_plugin_tb_vaddr(tb);
	bool static_program = address >= STATIC_START && address < STATIC_END;
	bool answer_may_be_due = follows_question(qemu_plugin_tb_get_insn(tb, 0));

	if (address == RESET_VECTOR)
		qemu_plugin_register_vcpu_tb_exec_cb(tb, on_reset, QEMU_PLUGIN_CB_NO_REGS, NULL);
	if (params.costs) {
		struct block *block;

		g_mutex_lock(&lock);
		block = cost_new_block(address, qemu_plugin_tb_n_insns(tb));
		g_mutex_unlock(&lock);
		qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, QEMU_PLUGIN_CB_R_REGS, block);
	}
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);

		if (answer_may_be_due)
			hook(insn, on_answer_due);
		answer_may_be_due = instrument(insn);
		if (params.loads && static_program)
			instrument_loads(insn);
	}
}

static void on_new_cpu(unsigned int cpu, void *unused)
{
	GArray *registers = qemu_plugin_get_registers();

	for (unsigned int i = 0; i < registers->len; i++) {
		qemu_plugin_reg_descriptor *found =
			&g_array_index(registers, qemu_plugin_reg_descriptor, i);

		for (int reg = 0; reg < NR_REGS; reg++) {
			if (!strcmp(found->name, reg_names[reg]))
				handles[reg] = found->handle;
		}
	}
	g_array_free(registers, true);
}

static const struct {
	const char *name;
	uint64_t *value;
	uint64_t min, max;
} arguments[] = {
	{ "cpus_per_cache",	&params.cpus_per_cache,	1,	MAX_CPUS },
	{ "cpus_per_die",	&params.cpus_per_die,	1,	MAX_CPUS },
	{ "cpus_per_socket",	&params.cpus_per_socket, 1,	MAX_CPUS },
	{ "snc",		&params.snc,		1,	4 },
	{ "snc_by_cpu",		&params.snc_by_cpu,	0,	1 },
	{ "node_bytes",		&params.node_bytes,	1 << 20, 1 << 30 },
	{ "line_bytes",		&params.line_bytes,	64,	1 << 16 },
	{ "eviction",		&params.eviction,	0,	EVICT_BIMODAL },
	{ "write_backs",	&params.write_backs,	0,	WRITE_BACKS_UNCOUNTED },
	{ "local_write_backs",	&params.local_write_backs, 0,	1 },
	{ "cache_bytes",	&params.cache_bytes,	1 << 20, 1 << 30 },
	{ "rmids",		&params.rmids,		1,	4096 },
	{ "width",		&params.width,		24,	62 },
	{ "factor",		&params.factor,		1,	UINT32_MAX },
	{ "amd",		&params.amd,		0,	1 },
	{ "abmc",		&params.abmc,		0,	1 },
	{ "bmec",		&params.bmec,		0,	1 },
	{ "lazy",		&params.lazy,		0,	1 },
	{ "flags_restart",	&params.flags_restart,	0,	1 },
	{ "counters",		&params.counters,	0,	MAX_COUNTERS },
	{ "loser",		&params.loser,		0,	LOSER_RANDOM },
	{ "seed",		&params.seed,		0,	UINT32_MAX },
	{ "skew_above",		&params.skew_above,	0,	4096 },
	{ "skew_ppm",		&params.skew_ppm,	0,	2 * PER_MILLION },
	{ "loads",		&params.loads,		0,	1 },
	{ "costs",		&params.costs,		0,	1 },
};

static bool parse_argument(const char *text)
{
	if (g_str_has_prefix(text, "log="))
		return log_open(text + strlen("log="));
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
		size_t length = strlen(arguments[i].name);

		if (!strncmp(text, arguments[i].name, length) && text[length] == '=')
			return g_ascii_string_to_unsigned(text + length + 1, 10, 0, UINT64_MAX,
							  arguments[i].value, NULL);
	}
	return false;
}

static bool is_power_of_two(uint64_t number)
{
	return !(number & (number - 1));
}

/* Returns what is wrong with the arguments as a whole, or NULL. */
static const char *contradiction(void)
{
	if (params.cpus > MAX_CPUS)
		return "there can be at most " G_STRINGIFY(MAX_CPUS) " CPUs";
	if (params.cpus % params.cpus_per_cache || params.cpus_per_cache % params.snc ||
	    params.rmids % params.snc || params.factor % params.snc)
		return "CPUs, RMIDs and the factor must divide among the domains";
	if (!is_power_of_two(params.cpus / params.cpus_per_cache) ||
	    (!is_power_of_two(params.cpus_per_cache) &&
	     (params.amd || params.cpus_per_die != params.cpus_per_cache)))
		return "the topology must be in powers of two, but for the CPUs of an Intel die";
	if (params.cache_bytes % (params.snc * WAYS * params.line_bytes))
		return "each way of each domain must hold a whole number of lines";
	if (params.amd ? params.snc > 1 : params.lazy || params.counters)
		return "only Intel has SNC, and only AMD lazy counters or a pool of them";
	if (params.counters && params.counters < params.cpus_per_cache)
		return "a cache needs a counter for each of its CPUs";
	return NULL;
}

static bool parse_arguments(int argc, char **argv)
{
	for (int i = 0; i < argc; i++) {
		if (!parse_argument(argv[i])) {
			fprintf(stderr, "rdt: bad argument %s\n", argv[i]);
			return false;
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
		if (*arguments[i].value < arguments[i].min ||
		    *arguments[i].value > arguments[i].max) {
			fprintf(stderr, "rdt: %s must be from %" PRIu64 " to %" PRIu64 "\n",
				arguments[i].name, arguments[i].min, arguments[i].max);
			return false;
		}
	}
	if (contradiction())
		fprintf(stderr, "rdt: %s\n", contradiction());
	return !contradiction();
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	params.cpus = info->system.max_vcpus;
	if (!parse_arguments(argc, argv))
		return -1;

	cache_init();
	traffic_init();
	counters_init();
	cost_init();
	qemu_plugin_register_vcpu_init_cb(id, on_new_cpu, NULL);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_ALL, on_interrupt, NULL);
	return 0;
}
