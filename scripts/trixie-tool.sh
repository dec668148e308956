#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# setup.sh copies this to $CACHE/bin under the name of each tool. It runs that
# tool from the unpacked Debian 13 packages, with their loader and libraries.

tool=${0##*/}
usr=$(realpath "${0%/*}/../root/amd64/usr")
lib=$usr/lib/x86_64-linux-gnu

case $tool in
b4)
	command=("$usr/bin/python3" -I "$usr/bin/b4")
	;;
qemu-system-*)
	export QEMU_MODULE_DIR=$lib/qemu
	command=("$usr/bin/$tool" -L "$usr/share/qemu" -L "$usr/share/seabios")
	;;
esac
exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "${command[@]}" "$@"
