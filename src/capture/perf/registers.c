#include "capture/perf/registers.h"

#include <glib.h>
#include <sys/syscall.h>

#include "unwind/state.h"

#define PC UINT8_MAX

#ifdef ARCH_X86_64
/* AX, BX, CX, DX, SI, DI, BP, SP, IP and R8 to R15 of <asm/perf_regs.h>. */
const uint64_t perf_registers_mask = 0xff01ff;
static const uint8_t dwarf_numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15};

/* The call's number is gone from rax by then, but `syscall` leaves its return address in rcx. */
bool perf_registers_suggest_exec(const UnwindState *state)
{
    return state->registers[2] == state->pc;
}
#else
/* X0 to X30, SP and PC. */
const uint64_t perf_registers_mask = 0x1ffffffff;
static const uint8_t dwarf_numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                        11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                        22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC};

bool perf_registers_suggest_exec(const UnwindState *state)
{
    return state->registers[8] == SYS_execve || state->registers[8] == SYS_execveat;
}
#endif

UnwindState perf_registers_read(Cursor *record)
{
    UnwindState state = {.known = UNWIND_ALL_REGISTERS, .is_interrupted = true};
    for (size_t i = 0; i < G_N_ELEMENTS(dwarf_numbers); i++)
        *(dwarf_numbers[i] == PC ? &state.pc : &state.registers[dwarf_numbers[i]]) =
            cursor_u64(record);
    return state;
}
