/* The SIGPROF handler, which walks the interrupted thread's stack with AsyncGetCallTrace. */
#pragma once

#include <jni.h>

#include "wire/java_channel.h"

/* Call it on a Java thread, whose `jni` that is. The handler stays for good once it is installed,
 * since a late SIGPROF would otherwise kill the JVM. */
JavaRefusal sampler_start(JavaVM *vm, JNIEnv *jni, uint32_t depth, uint32_t ring_size);
void sampler_stop(void);
