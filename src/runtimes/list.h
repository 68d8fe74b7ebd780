/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The table of runtimes. runtime.h has the checklist for a new row. */
#pragma once

#define FOR_EACH_RUNTIME(ROW)                                                                      \
    ROW(PYTHON, python) ROW(PHP, php) ROW(LUAJIT, luajit) ROW(LUA, lua) ROW(V8, v8)

#define RUNTIME_ID_ROW(ID, name) RUNTIME_##ID,
typedef enum {
    FOR_EACH_RUNTIME(RUNTIME_ID_ROW) RUNTIME_COUNT
} RuntimeId;

#define ALL_RUNTIMES ((1u << RUNTIME_COUNT) - 1)

/* These keep their frames on the native stack, under code that may use the frame pointer for other
 * things. So they are walked after native unwinding, and given the registers of the first frame
 * without CFI, or else of the frame at which that stopped. */
#define RUNTIMES_WALKED_LAST (1u << RUNTIME_V8)

/* Java has no walker, since the host unwinds its frames (jvm/jvm.h). It only has a switch. */
#define JAVA_RUNTIME_BIT (1u << RUNTIME_COUNT)
