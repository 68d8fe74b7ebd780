/* The LuajitLayout of the LuaJIT whose sources it is compiled with; see scripts/generate-layouts.
 */
#include <lj_obj.h>

#include <lj_bc.h>
#include <lj_frame.h>
#include <lj_jit.h>

#include "layout.h"

_Static_assert(LJ_GC64 &&LJ_FR2, "references are whole words");

void describe(void)
{
    MEMBER(object_tag, lua_State, gct);
    VALUE(thread_tag, ~LJ_TTHREAD);
    VALUE(function_tag, ~LJ_TFUNC);
    MEMBER(thread_global, lua_State, glref);
    MEMBER(thread_base, lua_State, base);
    MEMBER(thread_stack, lua_State, stack);
    MEMBER(thread_stack_end, lua_State, maxstack);
    MEMBER(thread_entry, lua_State, cframe);
    END_OF(thread_size, lua_State, cframe);
    MEMBER(global_state, global_State, vmstate);
    VALUE(interpreting_state, LJ_VMST_INTERP);
    VALUE(c_function_state, LJ_VMST_C);

    VALUE(entry_previous, CFRAME_OFS_PREV);
    VALUE(entry_thread, CFRAME_OFS_L);
    VALUE(entry_pc, CFRAME_OFS_PC);
    VALUE(entry_result_count, CFRAME_OFS_NRES);

    MEMBER(function_builtin, GCfuncL, ffid);
    MEMBER(function_code, GCfuncL, pc);
    MEMBER(proto_code_count, GCproto, sizebc);
    MEMBER(proto_source, GCproto, chunkname);
    MEMBER(proto_first_line, GCproto, firstline);
    MEMBER(proto_line_span, GCproto, numline);
    MEMBER(proto_lines, GCproto, lineinfo);
    VALUE(proto_size, sizeof(GCproto));
    MEMBER(string_hash, GCstr, hash);
    MEMBER(string_length, GCstr, len);
    VALUE(string_data, sizeof(GCstr));
    MEMBER(trace_pc, GCtrace, startpc);
    MEMBER(trace_code, GCtrace, mcode);
    VALUE(first_call_opcode, BC_CALLM);
    VALUE(last_call_opcode, BC_ITERN);
}
