#include "jvm/methods.h"

#include <string.h>

#include "jvm/message.h"

#define QUEUE_SIZE 16384 /* a power of two, since the positions wrap */

static jmethodID cache[JAVA_MAX_SIZE];
static uint32_t cache_entries = JAVA_LEAST_SIZE;

static jmethodID queue[QUEUE_SIZE]; /* NULL where taken but not yet filled */
static uint32_t queue_head, queue_tail;

void methods_reset(uint32_t cache_size)
{
    shared_store(cache_entries, cache_size);
    for (uint32_t i = 0; i < cache_size; i++)
        shared_store(cache[i], NULL);
}

static void deallocate(jvmtiEnv *jvmti, void *memory)
{
    (*jvmti)->Deallocate(jvmti, memory);
}

void methods_prepare_class(jvmtiEnv *jvmti, jclass class)
{
    jint count;
    jmethodID *methods = NULL;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods) == JVMTI_ERROR_NONE)
        deallocate(jvmti, methods);
}

void methods_prepare_all(jvmtiEnv *jvmti, JNIEnv *jni)
{
    jint count;
    jclass *classes = NULL;
    if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return;
    for (jint i = 0; i < count; i++) {
        methods_prepare_class(jvmti, classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    deallocate(jvmti, classes);
}

static jmethodID *cache_slot(jmethodID method)
{
    uint32_t hash = (uintptr_t)method * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &cache[hash % shared_load(cache_entries)];
}

void methods_note(jmethodID method)
{
    jmethodID *slot = cache_slot(method);
    if (!method || shared_load(*slot) == method)
        return;
    uint32_t head = shared_load(queue_head);
    do {
        if (head - shared_acquire(queue_tail) >= QUEUE_SIZE)
            return;
    } while (!__atomic_compare_exchange_n(&queue_head, &head, head + 1, false, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    shared_store(*slot, method);
    shared_release(queue[head % QUEUE_SIZE], method);
}

/* Returns how many. A method with more than fit is given none, rather than wrong ones. */
static size_t read_lines(jvmtiEnv *jvmti, jmethodID method, JavaLine *lines)
{
    jint count;
    jvmtiLineNumberEntry *table = NULL;
    if ((*jvmti)->GetLineNumberTable(jvmti, method, &count, &table) != JVMTI_ERROR_NONE)
        return 0;
    count = count > JAVA_MAX_LINES ? 0 : count;
    for (jint i = 0; i < count; i++)
        lines[i] = (JavaLine){table[i].start_location, table[i].line_number};
    deallocate(jvmti, table);
    return count;
}

/* Takes the JVM's string, which may be NULL. Returns the end of the copy. */
static char *append_name(jvmtiEnv *jvmti, char *end, char *name)
{
    size_t length = name ? strnlen(name, JAVA_MAX_NAME_BYTES - 1) : 0;
    if (name)
        memcpy(end, name, length);
    end[length] = '\0';
    deallocate(jvmti, name);
    return end + length + 1;
}

static void describe(jvmtiEnv *jvmti, JNIEnv *jni, jmethodID method)
{
    static JavaLine body[JAVA_MAX_LINES + 3 * (JAVA_MAX_NAME_BYTES / sizeof(JavaLine))];
    JavaMethod head = {(uintptr_t)method, 0};
    char *signature = NULL, *name = NULL, *file = NULL;
    jclass class;
    /* The reference to the class keeps it from being unloaded meanwhile. */
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) == JVMTI_ERROR_NONE) {
        (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
        (*jvmti)->GetSourceFileName(jvmti, class, &file);
        (*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);
        head.line_count = read_lines(jvmti, method, body);
        (*jni)->DeleteLocalRef(jni, class);
    }
    char *end = append_name(jvmti, (char *)(body + head.line_count), signature);
    end = append_name(jvmti, append_name(jvmti, end, name), file);
    if (!message_send(JAVA_RECORD_METHOD, (MessagePart){&head, sizeof head / 8},
                      (MessagePart){body, (end - (char *)body + 7) / 8}))
        shared_store(*cache_slot(method), NULL);
}

void methods_describe(jvmtiEnv *jvmti, JNIEnv *jni)
{
    for (uint32_t head = shared_load(queue_head); queue_tail != head;) {
        jmethodID method =
            __atomic_exchange_n(&queue[queue_tail % QUEUE_SIZE], NULL, __ATOMIC_ACQUIRE);
        if (!method)
            return;
        shared_release(queue_tail, queue_tail + 1);
        describe(jvmti, jni, method);
    }
}
