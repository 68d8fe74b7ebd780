/* Made by scripts/generate-layouts from the runtime's headers. */
#pragma once

#include "runtimes/php/layout.h"

/* clang-format off */
static const PhpLayout php_layouts[] = {
    {.api=20220829, .major=8, .minor=2, .globals_handler=416, .globals_frame=488,
     .frame_instruction=0, .frame_function=24, .frame_this=32, .frame_flags=40, .frame_previous=48,
     .frame_size=80, .top_frame_bit=17, .internal_type=1, .user_type=2, .eval_type=4,
     .function_type=0, .function_name=8, .function_class=16, .internal_size=24, .function_code=88,
     .function_code_count=80, .function_file=152, .function_first_line=160, .function_size=164,
     .instruction_line=24, .instruction_size=32, .class_name=8, .string_hash=8, .string_length=16,
     .string_data=24, .generator_frame=56, .generator_delegate=152, .generator_placeholder=184},
    {.api=20230831, .major=8, .minor=3, .globals_handler=416, .globals_frame=488,
     .frame_instruction=0, .frame_function=24, .frame_this=32, .frame_flags=40, .frame_previous=48,
     .frame_size=80, .top_frame_bit=17, .internal_type=1, .user_type=2, .eval_type=4,
     .function_type=0, .function_name=8, .function_class=16, .internal_size=24, .function_code=80,
     .function_code_count=76, .function_file=144, .function_first_line=152, .function_size=156,
     .instruction_line=24, .instruction_size=32, .class_name=8, .string_hash=8, .string_length=16,
     .string_data=24, .generator_frame=56, .generator_delegate=152, .generator_placeholder=184},
    {.api=20240924, .major=8, .minor=4, .globals_handler=416, .globals_frame=488,
     .frame_instruction=0, .frame_function=24, .frame_this=32, .frame_flags=40, .frame_previous=48,
     .frame_size=80, .top_frame_bit=17, .internal_type=1, .user_type=2, .eval_type=4,
     .function_type=0, .function_name=8, .function_class=16, .internal_size=24, .function_code=104,
     .function_code_count=96, .function_file=168, .function_first_line=176, .function_size=180,
     .instruction_line=24, .instruction_size=32, .class_name=8, .string_hash=8, .string_length=16,
     .string_data=24, .generator_frame=56, .generator_delegate=152, .generator_placeholder=184},
    {.api=20250925, .major=8, .minor=5, .globals_handler=416, .globals_frame=512,
     .frame_instruction=0, .frame_function=24, .frame_this=32, .frame_flags=40, .frame_previous=48,
     .frame_size=80, .top_frame_bit=17, .internal_type=1, .user_type=2, .eval_type=4,
     .function_type=0, .function_name=8, .function_class=16, .internal_size=24, .function_code=104,
     .function_code_count=96, .function_file=168, .function_first_line=176, .function_size=180,
     .instruction_line=24, .instruction_size=32, .class_name=8, .string_hash=8, .string_length=16,
     .string_data=24, .generator_frame=56, .generator_delegate=152, .generator_placeholder=184},
};
/* clang-format on */
