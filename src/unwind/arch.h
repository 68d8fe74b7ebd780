/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What the unwinder knows of the machine that it is built for. Shared with BPF programs. */
#pragma once

#if defined(__TARGET_ARCH_x86) || (defined(__x86_64__) && !defined(__TARGET_ARCH_arm64))
#include "unwind/x86_64/registers.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "unwind/arm64/registers.h"
#else
#error "Sonde unwinds x86-64 and arm64 only"
#endif
