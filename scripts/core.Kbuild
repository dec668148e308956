# SPDX-License-Identifier: GPL-2.0
#
# Links a copy of the cqm core and its suites against a finished User-Mode Linux. That
# takes a second, where the kernel's own link takes many. core.sh names the core.

include $(src)/tests/Makefile
obj-y += $(addprefix tests/,$(intel_cqm_kunit-y))
# The kernel around it is built for size, which is quicker. The fake machine needs speed.
ccflags-y += -O1
CFLAGS_tests/fake.o += -O2
# CORE_FLAGS are for the core alone.
$(foreach object,$(filter core/%,$(obj-y)),$(eval CFLAGS_$(object) += $(CORE_FLAGS)))
always-y := linux

# As vmlinux_link() in the kernel's scripts/link-vmlinux.sh does it. mutate.py runs it again.
cmd_uml = $(CC) $(CFLAGS_vmlinux) $(CORE_FLAGS) -o linux $(obj-y) \
	-Wl,--script=$(objtree)/arch/um/kernel/vmlinux.lds rest.o -lutil -lrt -lpthread

$(obj)/linux: $(addprefix $(obj)/,$(obj-y) rest.o) FORCE
	$(call if_changed,uml)

# One object is quicker to link than several hundred.
$(obj)/rest.o: $(objtree)/vmlinux.a $(objtree)/.vmlinux.export.o $(objtree)/init/version-timestamp.o
	$(LD) -r -z noexecstack -o $@ --whole-archive $^
