/* Tells the recorder what the methods in samples are called. A signal handler cannot ask the JVM,
 * so it queues those that are not in the cache, for the agent's thread. */
#pragma once

#include <jvmti.h>
#include <stdint.h>

/* Empties the cache, and gives it this many entries. */
void methods_reset(uint32_t cache_size);

/* Has the JVM make ids for methods, which it cannot do in a signal handler. */
void methods_prepare_class(jvmtiEnv *jvmti, jclass class);
void methods_prepare_all(jvmtiEnv *jvmti, JNIEnv *jni);

/* Async-signal-safe. */
void methods_note(jmethodID method);

/* Describes what is queued. One thread at a time may call it. */
void methods_describe(jvmtiEnv *jvmti, JNIEnv *jni);
