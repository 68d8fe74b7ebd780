/* A Java method as frames name it, whether the agent described it or we read it from the JVM. */
#pragma once

#include "model/script.h"
#include "wire/java_channel.h"

typedef struct {
    char *function; /* "package.Class.method" */
    char *file;     /* "package/Class.java", or NULL */
    GArray *lines;  /* JavaLine, in any order; the maker adds them */
} JvmMethod;

/* The names are in the JVM's own encoding: "java/util/Map$Entry", "getKey", "Map.java". The file
 * may be empty. */
JvmMethod *jvm_method_new(const char *class_name, const char *name, const char *file);
void jvm_method_free(JvmMethod *method);

size_t jvm_method_size_bytes(const JvmMethod *method);

/* A negative index gives no line, and a NULL method the unknown frame. */
Frame jvm_method_frame(const JvmMethod *method, Binary *names, int32_t bytecode_index);
