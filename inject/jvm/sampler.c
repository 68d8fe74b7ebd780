#include "jvm/sampler.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <ucontext.h>

#include "jvm/message.h"
#include "jvm/methods.h"

#define MAX_THREAD_OBJECT_BYTES 4096
#define MAX_STACK_BYTES (1 << 30)

/* HotSpot exports the function, but no header declares it; see its prims/forte.cpp. */
typedef struct {
    jint bytecode_index;
    jmethodID method;
} CallFrame;

typedef struct {
    JNIEnv *jni;
    jint result;
    CallFrame *frames;
} CallTrace;

static void (*get_call_trace)(CallTrace *trace, jint depth, void *context);
static JavaVM *java_vm;
static pthread_key_t thread_key;
static uint32_t max_depth; /* 0 while stopped */
static uint32_t max_waiting;

static JavaSample read_registers(const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
#if defined(__x86_64__)
    const greg_t *values = machine->gregs;
    return (JavaSample){.pc = values[REG_RIP],
                        .registers = {values[REG_RSP], values[REG_RBP], values[REG_RAX],
                                      values[REG_RBX], values[REG_R13]}};
#else
    return (JavaSample){.pc = machine->pc,
                        .registers = {machine->sp, machine->regs[29], machine->regs[0],
                                      machine->regs[3], machine->regs[13]}};
#endif
}

/* Java code runs on its thread's own stack, and libc keeps a thread's descriptor above that. */
static MessagePart stack_top(uint64_t stack_pointer)
{
    uint64_t size_bytes = (uintptr_t)pthread_self() - stack_pointer;
    size_t word_count = size_bytes < MAX_STACK_BYTES ? size_bytes / 8 : 0;
    return (MessagePart){(const void *)stack_pointer,
                         word_count < JAVA_MAX_COPY_WORDS ? word_count : JAVA_MAX_COPY_WORDS};
}

/* One frame more than the limit is asked for, which shows whether the stack was cut. */
static bool send_sample(JNIEnv *jni, uint32_t depth, uint32_t periods, ucontext_t *context)
{
    CallFrame frames[JAVA_MAX_DEPTH + 1];
    CallTrace trace = {jni, 0, frames};
    get_call_trace(&trace, (jint)depth + 1, context);

    JavaSample sample = read_registers(context);
    sample.periods = periods;
    sample.result = (int16_t)trace.result;
    sample.cpu = (int16_t)sched_getcpu();
    uint64_t words[JAVA_MAX_DEPTH];
    MessagePart body = {words, 0};
    for (; (jint)body.word_count < trace.result && body.word_count < depth; body.word_count++) {
        const CallFrame *frame = &frames[body.word_count];
        uint64_t index = frame->bytecode_index < 0 ? JAVA_NO_BYTECODE : frame->bytecode_index;
        words[body.word_count] = (uintptr_t)frame->method | index << JAVA_METHOD_BITS;
        methods_note(frame->method);
    }
    if (trace.result == JAVA_RESULT_UNKNOWN_JAVA || trace.result == JAVA_RESULT_NOT_WALKABLE_JAVA)
        body = stack_top(sample.registers[0]);
    return message_send(JAVA_RECORD_SAMPLE, (MessagePart){&sample, sizeof sample / 8}, body);
}

static void take_sample(uint32_t depth, uint32_t periods, ucontext_t *context)
{
    /* In a thread that the JVM has never seen, GetEnv() would allocate its thread-local storage. */
    JNIEnv *jni;
    if (!pthread_getspecific(thread_key) ||
        (*java_vm)->GetEnv(java_vm, (void **)&jni, JNI_VERSION_1_6) != JNI_OK)
        return;
    JavaChannel *channel = java_channel();
    uint32_t samples_read = shared_acquire(channel->samples_read);
    bool is_sent =
        shared_load(channel->samples_written) - samples_read < shared_load(max_waiting) &&
        send_sample(jni, depth, periods, context);
    if (is_sent)
        __atomic_add_fetch(&channel->samples_written, 1, __ATOMIC_RELEASE);
    else
        __atomic_add_fetch(&channel->samples_dropped, periods, __ATOMIC_RELAXED);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    int saved_errno = errno;
    uint32_t depth = shared_acquire(max_depth);
    if (depth && info->si_code == SI_TIMER)
        take_sample(depth, 1 + info->si_overrun, context);
    errno = saved_errno;
}

/* A JVM's own library need not be among the global ones, so it is found by one of its functions. */
static bool find_walker(JavaVM *vm)
{
    Dl_info library;
    void *handle = dladdr((void *)(*vm)->GetEnv, &library)
                       ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    if (!handle || !dlsym(handle, "gHotSpotVMStructs"))
        return false;
    get_call_trace = dlsym(handle, "AsyncGetCallTrace");
    return get_call_trace != NULL;
}

/* HotSpot keeps each thread's object under a key, and the JNIEnv lies inside that object. */
static bool find_thread_key(JNIEnv *jni)
{
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        if ((uintptr_t)jni - (uintptr_t)pthread_getspecific(key) - 1 < MAX_THREAD_OBJECT_BYTES) {
            thread_key = key;
            return true;
        }
    }
    return false;
}

JavaRefusal sampler_start(JavaVM *vm, JNIEnv *jni, uint32_t depth, uint32_t ring_size)
{
    if (!java_vm && !(find_walker(vm) && find_thread_key(jni)))
        return JAVA_REFUSAL_NOT_HOTSPOT;
    java_vm = vm;
    struct sigaction present,
        ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (sigaction(SIGPROF, NULL, &present) != 0 ||
        (present.sa_sigaction != on_signal && present.sa_handler != SIG_DFL &&
         present.sa_handler != SIG_IGN) ||
        sigaction(SIGPROF, &ours, NULL) != 0)
        return JAVA_REFUSAL_SIGNAL_TAKEN;
    shared_store(max_waiting, ring_size);
    shared_release(max_depth, depth);
    return JAVA_REFUSAL_NONE;
}

void sampler_stop(void)
{
    shared_release(max_depth, 0);
}
