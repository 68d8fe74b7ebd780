/* The LuaLayout of the Lua whose sources it is compiled with; see scripts/generate-layouts. */
#define LUA_CORE
#include <lua.h>

#include <ldebug.h>
#include <lobject.h>
#include <lopcodes.h>
#include <lstate.h>

#include "layout.h"

static inline __attribute__((always_inline)) void describe_calls(void)
{
    MEMBER(object_tag, lua_State, tt);
    VALUE(thread_tag, LUA_TTHREAD);
    MEMBER(thread_status, lua_State, status);
    MEMBER(thread_call, lua_State, ci);
    MEMBER(thread_first_call, lua_State, base_ci);
    MEMBER(thread_stack, lua_State, stack);
    MEMBER(thread_handler, lua_State, errorJmp);
    END_OF(thread_size, lua_State, errfunc);
    MEMBER(call_function, CallInfo, func);
    VALUE(call_size, sizeof(CallInfo));
    MEMBER(closure_proto, LClosure, p);
#if LUA_VERSION_NUM == 501
    MEMBER(thread_pc, lua_State, savedpc);
    MEMBER(call_pc, CallInfo, savedpc);
    MEMBER(value_tag, TValue, tt);
    VALUE(script_tag, LUA_TFUNCTION);
    MEMBER(closure_is_c, LClosure, isC);
#else
    MEMBER(call_previous, CallInfo, previous);
    MEMBER(call_pc, CallInfo, u.l.savedpc);
    MEMBER(value_tag, TValue, tt_);
    VALUE(script_tag, ctb(LUA_TFUNCTION));
#endif
    VALUE(opcode_mask, MASK1(SIZE_OP, POS_OP));
    VALUE(call_opcode, OP_CALL);
    VALUE(tail_call_opcode, OP_TAILCALL);
    VALUE(function_type, LUA_TFUNCTION);
}

void describe(void)
{
    VALUE(minor, LUA_VERSION_NUM % 100);
    VALUE(release, LUA_RELEASE[sizeof "Lua 5.4"] - '0');
    describe_calls();
    MEMBER(proto_code, Proto, code);
    MEMBER(proto_code_count, Proto, sizecode);
    MEMBER(proto_source, Proto, source);
    MEMBER(proto_first_line, Proto, linedefined);
    MEMBER(proto_last_line, Proto, lastlinedefined);
    MEMBER(proto_lines, Proto, lineinfo);
    MEMBER(proto_line_count, Proto, sizelineinfo);
    VALUE(proto_size, sizeof(Proto));
    VALUE(line_size, sizeof *((Proto *)0)->lineinfo);
#if LUA_VERSION_NUM == 501
    MEMBER(string_hash, TString, tsv.hash);
    MEMBER(string_length, TString, tsv.len);
    VALUE(string_data, sizeof(TString));
#else
    MEMBER(string_hash, TString, hash);
    MEMBER(string_length, TString, u.lnglen);
    MEMBER(string_short_length, TString, shrlen);
    VALUE(short_string_tag, LUA_TSTRING);
#endif
#if LUA_VERSION_NUM == 503
    VALUE(string_data, sizeof(UTString));
#elif LUA_VERSION_NUM == 504
    MEMBER(string_data, TString, contents);
    MEMBER(proto_far_lines, Proto, abslineinfo);
    MEMBER(proto_far_line_count, Proto, sizeabslineinfo);
#endif
}
