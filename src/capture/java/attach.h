/* Loads the agent into a running HotSpot JVM, through the socket that jcmd uses. The JVM may be in
 * a container or belong to another user. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define JVM_AGENT_NAME "libsonde-java"

/* The code of an error after which to try again. */
#define JVM_ATTACH_TOO_EARLY ERROR_UNSUPPORTED

typedef enum {
    JVM_ABSENT,
    JVM_STARTING, /* or one that leaves signals alone; only time tells them apart */
    JVM_READY,
    JVM_HAS_AGENT,
} JvmPresence;

JvmPresence jvm_presence(int32_t pid);

/* Takes up to several seconds, or until *is_cancelled. It changes the calling thread's effective
 * user for that time, so call it on a thread of its own. An error's message is only the reason. */
bool jvm_attach(int32_t pid, GBytes *agent, const int *is_cancelled, GError **error);
