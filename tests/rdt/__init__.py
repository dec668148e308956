# SPDX-License-Identifier: GPL-2.0
"""intel_cqm, judged from user space on a model of the hardware. See docs/model.md."""
