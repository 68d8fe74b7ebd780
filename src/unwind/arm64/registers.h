/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Registers by the DWARF numbers of AADWARF64, and the kernel's signal frame. */
#pragma once

#define ARCH_ELF_MACHINE 183

#define ARCH_REGISTER_COUNT 32
#define ARCH_STACK_POINTER 31
#define ARCH_FRAME_POINTER 29
#define ARCH_EXTRA_REGISTER 19

/* A call leaves the return address in x30, and a frame record may lie anywhere in its frame. */
#define ARCH_HAS_LINK_REGISTER 1
#define ARCH_LINK_REGISTER 30

/* Offsets from the stack pointer in the signal trampoline. A siginfo of 128 bytes is followed by a
 * ucontext, whose sigcontext starts at 176 and has x0 to x30, sp and pc after its first word. */
#define ARCH_SIGNAL_REGISTER(number) (128 + 176 + 8 + 8 * (number))
#define ARCH_SIGNAL_PC ARCH_SIGNAL_REGISTER(32)
#define ARCH_SIGNAL_STACK_POINTER ARCH_SIGNAL_REGISTER(ARCH_STACK_POINTER)
#define ARCH_SIGNAL_FRAME_POINTER ARCH_SIGNAL_REGISTER(ARCH_FRAME_POINTER)
#define ARCH_SIGNAL_EXTRA_REGISTER ARCH_SIGNAL_REGISTER(ARCH_EXTRA_REGISTER)
#define ARCH_SIGNAL_LINK_REGISTER ARCH_SIGNAL_REGISTER(ARCH_LINK_REGISTER)
