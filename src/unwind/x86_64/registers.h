/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Registers by the DWARF numbers of the x86-64 psABI, and the kernel's signal frame. */
#pragma once

#define ARCH_X86_64 1
#define ARCH_ELF_MACHINE 62

#define ARCH_REGISTER_COUNT 16
#define ARCH_STACK_POINTER 7
#define ARCH_FRAME_POINTER 6
/* rbx: the lazy binder realigns the stack and keeps its CFA there. */
#define ARCH_EXTRA_REGISTER 3

/* A call pushes the return address, and a frame record lies at the very top of its frame. */
#define ARCH_HAS_LINK_REGISTER 0
#define ARCH_LINK_REGISTER 0

/* Offsets from the stack pointer in the signal trampoline, where there is a struct ucontext. */
#define ARCH_SIGNAL_PC 168
#define ARCH_SIGNAL_STACK_POINTER 160
#define ARCH_SIGNAL_FRAME_POINTER 120
#define ARCH_SIGNAL_EXTRA_REGISTER 128
#define ARCH_SIGNAL_LINK_REGISTER 0
