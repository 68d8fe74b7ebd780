/* Prints the PythonLayout of the CPython whose headers it is compiled with; see
 * scripts/generate-python-layouts. */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif

static size_t extent; /* of the members printed since the last size */

static void print(const char *field, size_t value)
{
    printf(".%s = %zu, ", field, value);
}

static void print_member(const char *field, size_t offset, size_t size)
{
    print(field, offset);
    extent = offset + size > extent ? offset + size : extent;
}

#define MEMBER(field, type, member)                                                                \
    print_member(#field, offsetof(type, member), sizeof((type *)0)->member)

/* The place of a bit field's lowest bit. */
#define STRING_BIT(field, member)                                                                  \
    do {                                                                                           \
        PyASCIIObject string = {.state.member = 1};                                                \
        unsigned bits;                                                                             \
        memcpy(&bits, &string.state, sizeof bits);                                                 \
        print(#field, __builtin_ctz(bits));                                                        \
    } while (0)

static void print_threads(void)
{
    MEMBER(runtime_interpreters, _PyRuntimeState, interpreters.head);
    MEMBER(interpreter_next, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
    MEMBER(interpreter_threads, PyInterpreterState, threads.head);
#else
    MEMBER(interpreter_threads, PyInterpreterState, tstate_head);
#endif
    extent = 0;
    MEMBER(thread_next, PyThreadState, next);
    MEMBER(thread_interpreter, PyThreadState, interp);
    MEMBER(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 13
    MEMBER(thread_frame, PyThreadState, current_frame);
#elif PY_MINOR_VERSION >= 11
    MEMBER(thread_frame, PyThreadState, cframe);
    MEMBER(cframe_frame, _PyCFrame, current_frame);
    MEMBER(cframe_previous, _PyCFrame, previous);
#else
    MEMBER(thread_frame, PyThreadState, frame);
#endif
    print("thread_size", extent);
}

static void print_frame(void)
{
    extent = 0;
#if PY_MINOR_VERSION >= 13
    MEMBER(frame_previous, _PyInterpreterFrame, previous);
    MEMBER(frame_code, _PyInterpreterFrame, f_executable);
    MEMBER(frame_instruction, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
    MEMBER(frame_previous, _PyInterpreterFrame, previous);
    MEMBER(frame_code, _PyInterpreterFrame, f_code);
    MEMBER(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    MEMBER(frame_previous, PyFrameObject, f_back);
    MEMBER(frame_code, PyFrameObject, f_code);
    MEMBER(frame_instruction, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 12
    MEMBER(frame_entry, _PyInterpreterFrame, owner);
    print("least_entry_owner", FRAME_OWNED_BY_FRAME_OBJECT + 1);
#elif PY_MINOR_VERSION == 11
    MEMBER(frame_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    MEMBER(frame_copy, _PyInterpreterFrame, tlbc_index);
#endif
    print("frame_size", extent);
}

static void print_code(void)
{
    MEMBER(code_name, PyCodeObject, co_name);
    MEMBER(code_file, PyCodeObject, co_filename);
    MEMBER(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 10
    MEMBER(code_lines, PyCodeObject, co_linetable);
#else
    MEMBER(code_lines, PyCodeObject, co_lnotab);
#endif
#if PY_MINOR_VERSION >= 11
    MEMBER(code_qualified_name, PyCodeObject, co_qualname);
    MEMBER(code_size, PyCodeObject, co_code_adaptive);
#else
    MEMBER(code_qualified_name, PyCodeObject, co_name);
    print("code_size", sizeof(PyCodeObject));
#endif
#if PY_MINOR_VERSION >= 12
    MEMBER(code_version, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    MEMBER(code_copies, PyCodeObject, co_tlbc);
    MEMBER(copies_entries, _PyCodeArray, entries);
#endif
}

static void print_objects(void)
{
    MEMBER(object_type, PyObject, ob_type);
    MEMBER(object_length, PyVarObject, ob_size);
    MEMBER(type_basic_size, PyTypeObject, tp_basicsize);
    MEMBER(bytes_data, PyBytesObject, ob_sval);
    MEMBER(string_length, PyASCIIObject, length);
    MEMBER(string_hash, PyASCIIObject, hash);
    MEMBER(string_state, PyASCIIObject, state);
    STRING_BIT(string_kind_bit, kind);
    STRING_BIT(string_compact_bit, compact);
    STRING_BIT(string_ascii_bit, ascii);
    print("string_ascii_data", sizeof(PyASCIIObject));
    print("string_compact_data", sizeof(PyCompactUnicodeObject));
}

int main(void)
{
    printf("{");
    print("minor", PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
    print("is_free_threaded", 1);
#endif
    print_threads();
    print_frame();
    print_code();
    print_objects();
#if PY_MINOR_VERSION >= 13
    MEMBER(table_runtime_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    MEMBER(table_interpreter_next, _Py_DebugOffsets, interpreter_state.next);
    MEMBER(table_interpreter_threads, _Py_DebugOffsets, interpreter_state.threads_head);
    MEMBER(table_thread_id, _Py_DebugOffsets, thread_state.thread_id);
    MEMBER(table_thread_frame, _Py_DebugOffsets, thread_state.current_frame);
#endif
    puts("},");
    return 0;
}
