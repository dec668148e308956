# SPDX-License-Identifier: GPL-2.0

obj-$(CONFIG_HV_GPCI_KUNIT_TEST) += hv_gpci_mock.o hv_gpci_kunit.o hv_gpci_tables_kunit.o
