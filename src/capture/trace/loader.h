/* Stops a launched command once the dynamic loader has mapped its libraries, and before any of
 * their code or its own runs. It uses ptrace, for that long only. One thread must make all calls.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it before the command's exec. False, with errno set, if ptrace is refused. */
bool loader_watch(int32_t pid);

/* Call it after the exec. False if the command has ended instead; its status is left to collect. */
bool loader_wait(int32_t pid);

void loader_release(int32_t pid);
