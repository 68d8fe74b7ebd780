/* A thread's user registers as perf's samples carry them. */
#pragma once

#include "base/cursor.h"
#include "wire/unwind.h"

/* For perf_event_attr.sample_regs_user. */
extern const uint64_t perf_registers_mask;

UnwindState perf_registers_read(Cursor *record);

/* Whether a thread that is in the kernel may have got there through execve. */
bool perf_registers_suggest_exec(const UnwindState *state);
