/* Made by scripts/generate-layouts from the runtime's headers. */
#pragma once

#include "runtimes/luajit/layout.h"

/* clang-format off */
static const LuajitLayout luajit_layouts[] = {
#ifdef __x86_64__
    {.object_tag=9, .thread_tag=6, .function_tag=8, .thread_global=16, .thread_base=32,
     .thread_stack=56, .thread_stack_end=48, .thread_entry=80, .thread_size=88, .global_state=184,
     .interpreting_state=0, .c_function_state=1, .entry_previous=32, .entry_thread=16,
     .entry_pc=24, .entry_result_count=8, .function_builtin=10, .function_code=32,
     .proto_code_count=12, .proto_source=64, .proto_first_line=72, .proto_line_span=76,
     .proto_lines=80, .proto_size=104, .string_hash=16, .string_length=20, .string_data=24,
     .trace_pc=72, .trace_code=88, .first_call_opcode=65, .last_call_opcode=70},
#else
    {.object_tag=9, .thread_tag=6, .function_tag=8, .thread_global=16, .thread_base=32,
     .thread_stack=56, .thread_stack_end=48, .thread_entry=80, .thread_size=88, .global_state=184,
     .interpreting_state=0, .c_function_state=1, .entry_previous=0, .entry_thread=16, .entry_pc=8,
     .entry_result_count=40, .function_builtin=10, .function_code=32, .proto_code_count=12,
     .proto_source=64, .proto_first_line=72, .proto_line_span=76, .proto_lines=80, .proto_size=104,
     .string_hash=16, .string_length=20, .string_data=24, .trace_pc=72, .trace_code=88,
     .first_call_opcode=65, .last_call_opcode=70},
#endif
};
/* clang-format on */
