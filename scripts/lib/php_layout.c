/* The PhpLayout of the PHP whose headers it is compiled with; see scripts/generate-layouts. */
#include <main/php.h>

#include <Zend/zend_generators.h>

#include "layout.h"

void describe(void)
{
    VALUE(api, ZEND_MODULE_API_NO);
    VALUE(major, PHP_MAJOR_VERSION);
    VALUE(minor, PHP_MINOR_VERSION);
    MEMBER(globals_handler, zend_executor_globals, bailout);
    MEMBER(globals_frame, zend_executor_globals, current_execute_data);

    MEMBER(frame_instruction, zend_execute_data, opline);
    MEMBER(frame_function, zend_execute_data, func);
    MEMBER(frame_this, zend_execute_data, This.value);
    MEMBER(frame_flags, zend_execute_data, This.u1.type_info);
    MEMBER(frame_previous, zend_execute_data, prev_execute_data);
    VALUE(frame_size, sizeof(zend_execute_data));
    VALUE(top_frame_bit, __builtin_ctz(ZEND_CALL_TOP));

    VALUE(internal_type, ZEND_INTERNAL_FUNCTION);
    VALUE(user_type, ZEND_USER_FUNCTION);
    VALUE(eval_type, ZEND_EVAL_CODE);
    MEMBER(function_type, zend_op_array, type);
    MEMBER(function_name, zend_op_array, function_name);
    MEMBER(function_class, zend_op_array, scope);
    END_OF(internal_size, zend_op_array, scope);
    MEMBER(function_code, zend_op_array, opcodes);
    MEMBER(function_code_count, zend_op_array, last);
    MEMBER(function_file, zend_op_array, filename);
    MEMBER(function_first_line, zend_op_array, line_start);
    END_OF(function_size, zend_op_array, line_start);

    MEMBER(instruction_line, zend_op, lineno);
    VALUE(instruction_size, sizeof(zend_op));
    MEMBER(class_name, zend_class_entry, name);
    MEMBER(string_hash, zend_string, h);
    MEMBER(string_length, zend_string, len);
    MEMBER(string_data, zend_string, val);
    MEMBER(generator_frame, zend_generator, execute_data);
    MEMBER(generator_delegate, zend_generator, node.parent);
    MEMBER(generator_placeholder, zend_generator, execute_fake);
}
