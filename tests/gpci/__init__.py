# SPDX-License-Identifier: GPL-2.0
"""hv-gpci on a modelled hypervisor. docs/hv-gpci.md describes the model."""
