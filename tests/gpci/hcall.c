// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that hands H_GET_PERF_COUNTER_INFO to hypervisor.py.
 *
 *	-plugin hcall.so,socket=PATH,endian=little|big
 *
 * Each call is one packet that holds the guest's buffer. The answer is one
 * packet: the return code in host order, and then the buffer's new contents.
 */
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <qemu-plugin.h>

#define INSN_SC_1		0x44000022
#define INSN_SIZE		4
#define H_GET_PERF_COUNTER_INFO	0xf080
#define MAX_BUFFER		4096
#define MAX_CPUS		32

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

/* r3 has the opcode, and then the return code. */
enum reg { R3, R4_ADDRESS, R5_SIZE, NR_REGS };

static const char *const reg_names[NR_REGS] = { "r3", "r4", "r5" };
static struct qemu_plugin_register *regs[MAX_CPUS][NR_REGS];

static bool big_endian;
static int hypervisor;
static GMutex hypervisor_lock;

static void require(bool ok, const char *what)
{
	if (!ok)
		g_error("hcall: cannot %s", what);
}

/* QEMU gives and takes registers in the guest's byte order. */
static guint64 swap_guest(guint64 value)
{
	return big_endian ? GUINT64_FROM_BE(value) : GUINT64_FROM_LE(value);
}

static guint64 read_reg(unsigned int cpu, enum reg reg)
{
	GByteArray *bytes = g_byte_array_new();
	guint64 value;

	require(qemu_plugin_read_register(regs[cpu][reg], bytes), "read a register");
	memcpy(&value, bytes->data, sizeof(value));
	g_byte_array_unref(bytes);

	return swap_guest(value);
}

static void write_reg(unsigned int cpu, enum reg reg, guint64 value)
{
	GByteArray *bytes = g_byte_array_new();

	value = swap_guest(value);
	g_byte_array_append(bytes, (guint8 *)&value, sizeof(value));
	require(qemu_plugin_write_register(regs[cpu][reg], bytes), "write a register");
	g_byte_array_unref(bytes);
}

static gint64 ask_hypervisor(GByteArray *buffer)
{
	gint64 rc;
	struct iovec answer[] = { { &rc, sizeof(rc) }, { buffer->data, buffer->len } };

	g_mutex_lock(&hypervisor_lock);
	require(write(hypervisor, buffer->data, buffer->len) == buffer->len, "send the call");
	require(readv(hypervisor, answer, G_N_ELEMENTS(answer)) ==
		(ssize_t)sizeof(rc) + buffer->len, "receive the answer");
	g_mutex_unlock(&hypervisor_lock);

	return rc;
}

static void on_hcall(unsigned int cpu, void *next_pc)
{
	guint64 address, size;
	GByteArray *buffer;

	if (read_reg(cpu, R3) != H_GET_PERF_COUNTER_INFO)
		return;

	address = read_reg(cpu, R4_ADDRESS);
	size = read_reg(cpu, R5_SIZE);
	require(size <= MAX_BUFFER, "take a buffer of that size");

	buffer = g_byte_array_new();
	require(qemu_plugin_read_memory_hwaddr(address, buffer, size) ==
		QEMU_PLUGIN_HWADDR_OPERATION_OK, "read the buffer");
	write_reg(cpu, R3, ask_hypervisor(buffer));
	require(qemu_plugin_write_memory_hwaddr(address, buffer) ==
		QEMU_PLUGIN_HWADDR_OPERATION_OK, "write the buffer");
	g_byte_array_unref(buffer);

	qemu_plugin_set_pc((uintptr_t)next_pc);
}

static void on_translate(struct qemu_plugin_tb *tb, void *unused)
{
	guint32 wanted = big_endian ? GUINT32_TO_BE(INSN_SC_1) : GUINT32_TO_LE(INSN_SC_1);

	for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		uintptr_t next_pc = qemu_plugin_insn_vaddr(insn) + INSN_SIZE;
		guint32 word = 0;

		qemu_plugin_insn_data(insn, &word, sizeof(word));
		if (word == wanted)
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_hcall,
							       QEMU_PLUGIN_CB_RW_REGS_PC,
							       (void *)next_pc);
	}
}

static void on_cpu_init(unsigned int cpu, void *unused)
{
	GArray *all = qemu_plugin_get_registers();

	require(cpu < MAX_CPUS, "take that many CPUs");
	for (guint i = 0; i < all->len; i++) {
		qemu_plugin_reg_descriptor *found = (qemu_plugin_reg_descriptor *)all->data + i;

		for (enum reg reg = 0; reg < NR_REGS; reg++)
			if (g_str_equal(found->name, reg_names[reg]))
				regs[cpu][reg] = found->handle;
	}
	g_array_unref(all);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	for (int i = 0; i < argc; i++) {
		if (g_str_has_prefix(argv[i], "socket="))
			g_strlcpy(address.sun_path, strchr(argv[i], '=') + 1,
				  sizeof(address.sun_path));
		else if (g_str_equal(argv[i], "endian=big"))
			big_endian = true;
		else
			require(g_str_equal(argv[i], "endian=little"), "understand an argument");
	}

	hypervisor = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	require(!connect(hypervisor, (void *)&address, sizeof(address)), "connect");

	qemu_plugin_register_vcpu_init_cb(id, on_cpu_init, NULL);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate, NULL);

	return 0;
}
