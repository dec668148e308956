# SPDX-License-Identifier: GPL-2.0
obj-y	+= counter.o tally.o figure.o claim.o monr.o sweep.o core.o
obj-y	+= lease.o policy.o
obj-y	+= prior.o
obj-y	+= guess.o
obj-y	+= jump.o suspect.o hunt.o
obj-y	+= dormant.o
