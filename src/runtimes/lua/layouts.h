/* Made by scripts/generate-layouts from the runtime's headers. */
#pragma once

#include "runtimes/lua/layout.h"

/* clang-format off */
static const LuaLayout lua_layouts[] = {
    {.minor=1, .release=5, .object_tag=8, .thread_tag=8, .thread_status=10, .thread_call=40,
     .thread_first_call=80, .thread_stack=64, .thread_handler=168, .thread_size=184,
     .call_function=8, .call_size=40, .closure_proto=32, .thread_pc=48, .call_pc=24, .value_tag=8,
     .script_tag=6, .closure_is_c=10, .opcode_mask=63, .call_opcode=28, .tail_call_opcode=29,
     .function_type=6, .proto_code=24, .proto_code_count=80, .proto_source=64,
     .proto_first_line=96, .proto_last_line=100, .proto_lines=40, .proto_line_count=84,
     .proto_size=120, .line_size=4, .string_hash=12, .string_length=16, .string_data=24},
    {.minor=3, .release=2, .object_tag=8, .thread_tag=8, .thread_status=12, .thread_call=32,
     .thread_first_call=96, .thread_stack=56, .thread_handler=88, .thread_size=184,
     .call_function=0, .call_size=72, .closure_proto=24, .call_previous=16, .call_pc=40,
     .call_status=66, .fresh_flag=8, .value_tag=8, .script_tag=70, .function_type=6,
     .proto_code=56, .proto_code_count=24, .proto_source=104, .proto_first_line=40,
     .proto_last_line=44, .proto_lines=72, .proto_line_count=28, .proto_size=120, .line_size=4,
     .string_hash=12, .string_length=16, .string_short_length=11, .short_string_tag=4,
     .string_data=24},
    {.minor=4, .release=2, .object_tag=8, .thread_tag=8, .thread_status=10, .thread_call=32,
     .thread_first_call=88, .thread_stack=48, .thread_handler=80, .thread_size=168,
     .call_function=0, .call_size=64, .closure_proto=24, .call_previous=16, .call_pc=32,
     .call_status=62, .fresh_flag=4, .value_tag=8, .script_tag=70, .function_type=6,
     .proto_code=64, .proto_code_count=24, .proto_source=112, .proto_first_line=44,
     .proto_last_line=48, .proto_lines=88, .proto_line_count=28, .proto_size=128, .line_size=1,
     .string_hash=12, .string_length=16, .string_short_length=11, .short_string_tag=4,
     .string_data=24, .proto_far_lines=96, .proto_far_line_count=40},
    {.minor=4, .release=3, .object_tag=8, .thread_tag=8, .thread_status=10, .thread_call=32,
     .thread_first_call=96, .thread_stack=48, .thread_handler=88, .thread_size=176,
     .call_function=0, .call_size=64, .closure_proto=24, .call_previous=16, .call_pc=32,
     .call_status=62, .fresh_flag=4, .value_tag=8, .script_tag=70, .function_type=6,
     .proto_code=64, .proto_code_count=24, .proto_source=112, .proto_first_line=44,
     .proto_last_line=48, .proto_lines=88, .proto_line_count=28, .proto_size=128, .line_size=1,
     .string_hash=12, .string_length=16, .string_short_length=11, .short_string_tag=4,
     .string_data=24, .proto_far_lines=96, .proto_far_line_count=40},
};
/* clang-format on */
