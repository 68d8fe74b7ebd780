/* How HotSpot uses each machine's registers, by DWARF number, and its frame pointer, in words; see
 * its cpu/x86/frame_x86.hpp and cpu/aarch64/frame_aarch64.hpp. */
#pragma once

#include "unwind/arch.h"

#define SLOT_RETURN 1
#define SLOT_LINK 0
#define SLOT_SENDER_STACK (-1)
#define SLOT_LAST_STACK (-2) /* 0 unless the frame is calling Java code */
#define SLOT_METHOD (-3)

#ifdef ARCH_X86_64
#define SLOT_BYTECODE (-8)
#define REGISTER_METHOD 3
#define REGISTER_BYTECODE 13
#define REGISTER_SENDER_STACK(version) 13
#define REGISTER_RETURN 0 /* holds the return address while the interpreter pushes locals */
#else
#define SLOT_BYTECODE (-9)
#define REGISTER_METHOD 12
#define REGISTER_BYTECODE 22
#define REGISTER_SENDER_STACK(version) ((version) >= 20 ? 19 : 13)
#define REGISTER_RETURN ARCH_LINK_REGISTER
#endif
