# SPDX-License-Identifier: GPL-2.0
"""Intel uncore on modelled registers, with the stock kernel beside the series."""
