/* Embeds Lua. Usage: lua_host SCRIPT SECONDS [resume|unprotected|text]
 *
 * The script runs on a thread of its own, while the main thread is busy with no script. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_bool is_done;

static int load_as_text(lua_State *state, const char *path)
{
    static char text[65536];
    FILE *file = fopen(path, "r");
    if (!file || !fread(text, 1, sizeof text - 1, file))
        exit(1);
    fclose(file);
    return luaL_loadstring(state, text);
}

static int resume(lua_State *state)
{
    lua_State *thread = lua_newthread(state);
    lua_insert(state, -2);
    lua_xmove(state, thread, 1);
#if LUA_VERSION_NUM == 501
    return lua_resume(thread, 0);
#elif LUA_VERSION_NUM == 503
    return lua_resume(thread, state, 0);
#else
    return lua_resume(thread, state, 0, &(int){0});
#endif
}

__attribute__((noinline)) void *run_script(void *data)
{
    char **arguments = data;
    const char *kind = arguments[3] ?: "";
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_newtable(state);
    lua_pushstring(state, arguments[2]);
    lua_rawseti(state, -2, 1);
    lua_setglobal(state, "arg");
    if (strcmp(kind, "text") == 0 ? load_as_text(state, arguments[1])
                                  : luaL_loadfile(state, arguments[1]))
        exit(1);
    if (strcmp(kind, "unprotected") == 0)
        lua_call(state, 0, 0);
    else if (strcmp(kind, "resume") == 0 ? resume(state) : lua_pcall(state, 0, 0, 0))
        exit(1);
    is_done = 1;
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t thread;
    if (count < 3 || pthread_create(&thread, NULL, run_script, arguments))
        return 1;
    pthread_setname_np(thread, "scripted");
    while (!is_done) {
        for (volatile int i = 0; i < 100000; i++) {
        }
        usleep(2000);
    }
    return pthread_join(thread, NULL);
}
