# SPDX-License-Identifier: GPL-2.0
obj-$(CONFIG_INTEL_CQM_KUNIT_TEST) += intel_cqm_kunit.o

# Suites run in this order, the quickest first.
intel_cqm_kunit-y += fake.o
intel_cqm_kunit-y += counter_kunit.o
intel_cqm_kunit-y += figure_kunit.o
intel_cqm_kunit-y += monr_kunit.o
intel_cqm_kunit-y += sweep_kunit.o
intel_cqm_kunit-y += claim_kunit.o
intel_cqm_kunit-y += prior_kunit.o
intel_cqm_kunit-y += group_kunit.o
intel_cqm_kunit-y += lease_kunit.o
intel_cqm_kunit-y += memory_kunit.o
intel_cqm_kunit-y += jump_kunit.o
intel_cqm_kunit-y += suspect_kunit.o
intel_cqm_kunit-y += dormant_kunit.o
intel_cqm_kunit-y += turn_kunit.o
intel_cqm_kunit-y += guess_kunit.o
intel_cqm_kunit-y += pin_kunit.o
intel_cqm_kunit-y += cell_kunit.o
intel_cqm_kunit-y += policy_kunit.o
intel_cqm_kunit-y += renewal_kunit.o
intel_cqm_kunit-y += hunt_kunit.o
intel_cqm_kunit-y += oracle_kunit.o
intel_cqm_kunit-y += rotation_kunit.o
