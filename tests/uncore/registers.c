// SPDX-License-Identifier: GPL-2.0
/*
 * A TCG plugin that gives a guest uncore MSRs and PCI functions, and logs every write to them.
 * A register holds what was last written and nothing counts: tests move the counters themselves.
 *
 * Options take hexadecimal numbers, joined by colons. All but log, socket_cpus and hold may repeat.
 *
 *   log=PATH                      gets "msr SOCKET MSR VALUE" and "pci BDF OFFSET VALUE" lines
 *   socket_cpus=N                 CPUs in a socket, which share their MSRs
 *   msr=MSR:VALUE                 an MSR's value at reset
 *   function=BDF:DEVICE           an Intel PCI function
 *   config=BDF:OFFSET:VALUE       a dword of its configuration space at reset
 *   pci_read=ADDRESS              a kernel function to answer in place of: pci_raw_ops.read
 *   pci_write=ADDRESS             and pci_raw_ops.write
 *   fail=ADDRESS:FROM:TO:N        a kernel function that returns 0 at its Nth call from that range
 *   trace=ADDRESS                 a kernel function whose calls are logged as "call CPU 0 CALLER"
 *   hold=BDF:OFFSET               the first access there makes PATH.held, and lasts until it goes
 */

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <linux/pci_regs.h>
#include <qemu-plugin.h>

#define MAX_CPUS	16
#define MAX_SOCKETS	4
#define MAX_HOOKS	8
#define MAX_NUMBERS	4
#define MAX_INSN_BYTES	15
#define PAGE_BYTES	4096
#define HOLD_POLL_USEC	1000

#define NR_MSRS		0x4000
#define NR_FUNCTIONS	0x10000
#define VENDOR_INTEL	0x8086
#define MULTIFUNCTION	0x80
/* The one class whose extended configuration space Linux shows without any capability. */
#define HOST_BRIDGE	0x0600

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

enum reg { RAX, RCX, RDX, RSI, RSP, R8, R9, NR_REGS };

static const char *const reg_names[NR_REGS] = { "rax", "rcx", "rdx", "rsi", "rsp", "r8", "r9" };

static struct qemu_plugin_register *reg_handles[MAX_CPUS][NR_REGS];

/* Guards the registers and the log. Drop it before qemu_plugin_set_pc(), which never returns. */
static GMutex lock;
static FILE *log_file;
static unsigned int socket_cpus = 1;

static struct msr {
	uint64_t value;
	bool known;	/* QEMU answers until the model has a value */
} msrs[MAX_SOCKETS][NR_MSRS];

/*
 * RDMSR runs as QEMU has it, and its result is replaced before the next instruction. Stepping
 * over it with qemu_plugin_set_pc() would lose the lazily kept flags. If it ends its block, an
 * interrupt may come first, and then that replaces the result.
 */
static struct msr answers[MAX_CPUS];

static uint8_t *config_spaces[NR_FUNCTIONS];

static struct {
	uint16_t bdf;
	uint32_t offset;
	bool armed;
	char *path;
} hold;

static struct hook {
	uint64_t address;
	qemu_plugin_vcpu_udata_cb_t callback;
	uint64_t from, to, countdown;
} hooks[MAX_HOOKS];
static unsigned int nr_hooks;

static uint64_t get_reg(unsigned int cpu, enum reg reg)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t value;

	if (!qemu_plugin_read_register(reg_handles[cpu][reg], bytes))
		g_error("cannot read %s", reg_names[reg]);
	memcpy(&value, bytes->data, sizeof(value));
	return value;
}

static void set_reg(unsigned int cpu, enum reg reg, uint64_t value)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	g_byte_array_append(bytes, (uint8_t *)&value, sizeof(value));
	if (!qemu_plugin_write_register(reg_handles[cpu][reg], bytes))
		g_error("cannot write %s", reg_names[reg]);
}

static void store_dword(uint64_t address, uint32_t value)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	g_byte_array_append(bytes, (uint8_t *)&value, sizeof(value));
	if (!qemu_plugin_write_memory_vaddr(address, bytes))
		g_error("cannot write to %#" PRIx64, address);
}

/* Only valid at a function's first instruction. */
static uint64_t return_address(unsigned int cpu)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint64_t address;

	if (!qemu_plugin_read_memory_vaddr(get_reg(cpu, RSP), bytes, sizeof(address)))
		g_error("cannot read the stack");
	memcpy(&address, bytes->data, sizeof(address));
	return address;
}

/* This loses the flags, which no caller expects a function to keep. */
static void return_zero(unsigned int cpu)
{
	uint64_t address = return_address(cpu);

	set_reg(cpu, RAX, 0);
	set_reg(cpu, RSP, get_reg(cpu, RSP) + sizeof(address));
	qemu_plugin_set_pc(address);
}

static bool is_uncore_msr(uint32_t msr)
{
	const uint32_t first = 0x300, tsc_deadline = 0x6e0, apic = 0x800, apic_end = 0x840;

	/* A box that lacks a register ends up at MSR 0. */
	if (msr < first)
		return msr == 0;
	return msr < NR_MSRS && msr != tsc_deadline && (msr < apic || msr >= apic_end);
}

/* QEMU then carries the write out too, and ignores it unless the MSR is one of its own. */
static void on_wrmsr(unsigned int cpu, void *unused)
{
	unsigned int socket = cpu / socket_cpus;
	uint32_t msr = get_reg(cpu, RCX);
	uint64_t value;

	if (!is_uncore_msr(msr))
		return;
	value = get_reg(cpu, RDX) << 32 | (uint32_t)get_reg(cpu, RAX);

	g_mutex_lock(&lock);
	msrs[socket][msr] = (struct msr){ value, true };
	fprintf(log_file, "msr %x %x %" PRIx64 "\n", socket, msr, value);
	g_mutex_unlock(&lock);
}

static void on_rdmsr(unsigned int cpu, void *unused)
{
	uint32_t msr = get_reg(cpu, RCX);

	if (!is_uncore_msr(msr))
		return;

	g_mutex_lock(&lock);
	answers[cpu] = msrs[cpu / socket_cpus][msr];
	g_mutex_unlock(&lock);
}

static void on_answer_due(unsigned int cpu, void *unused)
{
	if (!answers[cpu].known)
		return;

	set_reg(cpu, RAX, (uint32_t)answers[cpu].value);
	set_reg(cpu, RDX, answers[cpu].value >> 32);
	answers[cpu].known = false;
}

static void on_interrupt(unsigned int cpu, enum qemu_plugin_discon_type type, uint64_t from,
			 uint64_t to, void *unused)
{
	on_answer_due(cpu, NULL);
}

/* The arguments (segment, bus, devfn, offset, size, value) of the kernel's raw accessors. */
struct config_access {
	uint16_t bdf;
	uint32_t offset;
	uint32_t size;
	uint64_t value;
};

static bool get_config_access(unsigned int cpu, struct config_access *access)
{
	access->bdf = (uint8_t)get_reg(cpu, RSI) << 8 | (uint8_t)get_reg(cpu, RDX);
	if (!config_spaces[access->bdf])
		return false;

	access->offset = get_reg(cpu, RCX);
	access->size = get_reg(cpu, R8);
	access->value = get_reg(cpu, R9);
	if (access->size > sizeof(uint32_t) ||
	    access->offset > PCI_CFG_SPACE_EXP_SIZE - access->size)
		g_error("%u bytes at %#x are out of range", access->size, access->offset);
	return true;
}

static void hold_if_asked(const struct config_access *config)
{
	if (!hold.armed || config->bdf != hold.bdf || config->offset != hold.offset)
		return;

	hold.armed = false;
	if (!g_file_set_contents(hold.path, "", 0, NULL))
		g_error("cannot make %s", hold.path);
	while (!access(hold.path, F_OK))
		g_usleep(HOLD_POLL_USEC);
}

static void on_pci_read(unsigned int cpu, void *unused)
{
	struct config_access access;
	uint32_t value = 0;

	if (!get_config_access(cpu, &access))
		return;
	hold_if_asked(&access);

	g_mutex_lock(&lock);
	memcpy(&value, config_spaces[access.bdf] + access.offset, access.size);
	g_mutex_unlock(&lock);

	store_dword(access.value, value);
	return_zero(cpu);
}

static void on_pci_write(unsigned int cpu, void *unused)
{
	struct config_access access;
	uint32_t value = 0;

	if (!get_config_access(cpu, &access))
		return;
	memcpy(&value, &access.value, access.size);
	hold_if_asked(&access);

	/* A read-only header is a function with no BARs. */
	if (access.offset >= PCI_STD_HEADER_SIZEOF) {
		g_mutex_lock(&lock);
		memcpy(config_spaces[access.bdf] + access.offset, &value, access.size);
		fprintf(log_file, "pci %x %x %x\n", access.bdf, access.offset, value);
		g_mutex_unlock(&lock);
	}
	return_zero(cpu);
}

static void on_fallible_call(unsigned int cpu, void *data)
{
	uint64_t caller = return_address(cpu);
	struct hook *hook = data;

	if (caller >= hook->from && caller < hook->to && --hook->countdown == 0)
		return_zero(cpu);
}

static void on_traced_call(unsigned int cpu, void *unused)
{
	g_mutex_lock(&lock);
	fprintf(log_file, "call %x 0 %" PRIx64 "\n", cpu, return_address(cpu));
	g_mutex_unlock(&lock);
}

static const uint8_t wrmsr[] = { 0x0f, 0x30 }, rdmsr[] = { 0x0f, 0x32 };

/* Returns whether the instruction may leave an answer due. */
static bool instrument(struct qemu_plugin_insn *insn)
{
	const uint8_t padding_prefix = 0x3e;
	uint64_t address = qemu_plugin_insn_vaddr(insn);
	uint8_t bytes[MAX_INSN_BYTES] = { 0 };
	const uint8_t *opcode;

	for (struct hook *hook = hooks; hook < hooks + nr_hooks; hook++) {
		if (hook->address == address)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, hook->callback,
							       QEMU_PLUGIN_CB_RW_REGS_PC, hook);
	}

	qemu_plugin_insn_data(insn, bytes, sizeof(bytes));
	opcode = bytes + (bytes[0] == padding_prefix);
	if (!memcmp(opcode, wrmsr, sizeof(wrmsr)))
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_wrmsr, QEMU_PLUGIN_CB_R_REGS, NULL);
	if (memcmp(opcode, rdmsr, sizeof(rdmsr)))
		return false;

	qemu_plugin_register_vcpu_insn_exec_cb(insn, on_rdmsr, QEMU_PLUGIN_CB_R_REGS, NULL);
	return true;
}

/* Whether the previous block may have ended with RDMSR. */
static bool follows_rdmsr(struct qemu_plugin_insn *insn)
{
	const uint8_t *code = qemu_plugin_insn_haddr(insn);

	if (!code || qemu_plugin_insn_vaddr(insn) % PAGE_BYTES < sizeof(rdmsr))
		return true;
	return !memcmp(code - sizeof(rdmsr), rdmsr, sizeof(rdmsr));
}

static void on_translate(struct qemu_plugin_tb *tb, void *unused)
{
	bool answer_may_be_due = follows_rdmsr(qemu_plugin_tb_get_insn(tb, 0));

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);

		if (answer_may_be_due)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_answer_due,
							       QEMU_PLUGIN_CB_RW_REGS, NULL);
		answer_may_be_due = instrument(insn);
	}
}

static void on_cpu_init(unsigned int cpu, void *unused)
{
	g_autoptr(GArray) all = qemu_plugin_get_registers();

	for (unsigned int i = 0; i < all->len; i++) {
		qemu_plugin_reg_descriptor *found = (qemu_plugin_reg_descriptor *)all->data + i;

		for (enum reg reg = 0; reg < NR_REGS; reg++) {
			if (!strcmp(found->name, reg_names[reg]))
				reg_handles[cpu][reg] = found->handle;
		}
	}
}

static bool set_config(uint64_t bdf, uint64_t offset, uint32_t value)
{
	if (bdf >= NR_FUNCTIONS || !config_spaces[bdf] ||
	    offset > PCI_CFG_SPACE_EXP_SIZE - sizeof(value))
		return false;
	memcpy(config_spaces[bdf] + offset, &value, sizeof(value));
	return true;
}

static bool add_function(uint64_t bdf, uint16_t device)
{
	if (bdf >= NR_FUNCTIONS || config_spaces[bdf])
		return false;
	config_spaces[bdf] = g_malloc0(PCI_CFG_SPACE_EXP_SIZE);
	config_spaces[bdf][PCI_HEADER_TYPE] = MULTIFUNCTION;
	return set_config(bdf, PCI_VENDOR_ID, (uint32_t)device << 16 | VENDOR_INTEL) &&
	       set_config(bdf, PCI_CLASS_REVISION, HOST_BRIDGE << 16);
}

static bool set_msr(uint64_t msr, uint64_t value)
{
	if (msr >= NR_MSRS)
		return false;
	for (unsigned int socket = 0; socket < MAX_SOCKETS; socket++)
		msrs[socket][msr] = (struct msr){ value, true };
	return true;
}

static bool add_hook(struct hook hook)
{
	if (nr_hooks == MAX_HOOKS)
		return false;
	hooks[nr_hooks++] = hook;
	return true;
}

/* Returns how many numbers there are, or 0 if the text is anything else. */
static unsigned int parse_numbers(const char *text, uint64_t numbers[MAX_NUMBERS])
{
	g_auto(GStrv) words = g_strsplit(text, ":", MAX_NUMBERS);
	unsigned int count;

	for (count = 0; words[count]; count++) {
		if (!g_ascii_string_to_unsigned(words[count], 16, 0, UINT64_MAX, &numbers[count],
						NULL))
			return 0;
	}
	return count;
}

static bool set_option(const char *name, const char *text)
{
	uint64_t n[MAX_NUMBERS];
	unsigned int count = parse_numbers(text, n);

	if (!strcmp(name, "log")) {
		hold.path = g_strconcat(text, ".held", NULL);
		log_file = fopen(text, "w");
		return log_file && !setvbuf(log_file, NULL, _IOLBF, 0);
	}
	if (!strcmp(name, "socket_cpus") && count == 1) {
		socket_cpus = n[0];
		return socket_cpus > 0;
	}
	if (!strcmp(name, "msr") && count == 2)
		return set_msr(n[0], n[1]);
	if (!strcmp(name, "function") && count == 2)
		return add_function(n[0], n[1]);
	if (!strcmp(name, "config") && count == 3)
		return set_config(n[0], n[1], n[2]);
	if (!strcmp(name, "pci_read") && count == 1)
		return add_hook((struct hook){ .address = n[0], .callback = on_pci_read });
	if (!strcmp(name, "pci_write") && count == 1)
		return add_hook((struct hook){ .address = n[0], .callback = on_pci_write });
	if (!strcmp(name, "fail") && count == 4)
		return add_hook((struct hook){ n[0], on_fallible_call, n[1], n[2], n[3] });
	if (!strcmp(name, "trace") && count == 1)
		return add_hook((struct hook){ .address = n[0], .callback = on_traced_call });
	if (!strcmp(name, "hold") && count == 2) {
		hold.bdf = n[0];
		hold.offset = n[1];
		hold.armed = true;
		return n[0] < NR_FUNCTIONS && config_spaces[n[0]];
	}
	return false;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	unsigned int cpus = info->system.max_vcpus;

	for (int i = 0; i < argc; i++) {
		g_auto(GStrv) option = g_strsplit(argv[i], "=", 2);

		if (!option[0] || !option[1] || !set_option(option[0], option[1])) {
			fprintf(stderr, "registers: bad option %s\n", argv[i]);
			return -1;
		}
	}
	if (!log_file || cpus > MAX_CPUS || (cpus - 1) / socket_cpus >= MAX_SOCKETS) {
		fprintf(stderr, "registers: needs a log, and at most %d CPUs in %d sockets\n",
			MAX_CPUS, MAX_SOCKETS);
		return -1;
	}

	qemu_plugin_register_vcpu_init_cb(id, on_cpu_init, NULL);
	qemu_plugin_register_vcpu_discon_cb(id, QEMU_PLUGIN_DISCON_ALL, on_interrupt, NULL);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate, NULL);
	return 0;
}
