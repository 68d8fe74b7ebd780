/* The JVMTI agent's entry points, and its thread, which starts and stops sampling as recorders come
 * and go. With no recorder there are no timers and no events, and the thread sleeps. */
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jvm/message.h"
#include "jvm/methods.h"
#include "jvm/sampler.h"
#include "jvm/timers.h"

#define PASS_INTERVAL_NS 10000000

/* glibc sets a thread's later keys by allocating, which the signal handler must not do. */
#define KEYS_WITHOUT_ALLOCATION 32

/* What a recorder wants; all zero for nothing. */
typedef struct {
    uint32_t settings[CHANNEL_SETTINGS];
    uint32_t session;
} Orders;

static JavaVM *java_vm;
static jvmtiEnv *jvmti;

/* Only the agent's thread and the JVM's last one take it, so the program never waits for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Orders followed;
static bool has_died;
static uint64_t has_coarse_code; /* compiled while we did not ask for every instruction's place */

static void inherit_nothing(Channel *child, const Channel *parent)
{
    (void)child, (void)parent;
}

const ChannelKind channel_kind = {JAVA_CHANNEL_NAME, JAVA_CHANNEL_VARIABLE, sizeof(JavaChannel),
                                  inherit_nothing, NULL};

static void refuse(JavaRefusal refusal)
{
    shared_release(java_channel()->refusal, refusal);
}

static void set_event(jvmtiEventMode mode, jvmtiEvent event)
{
    (*jvmti)->SetEventNotificationMode(jvmti, mode, event, NULL);
}

/* AsyncGetCallTrace refuses to work without the first. While the last is on, the compilers record
 * which inlined method every instruction belongs to, and not only every safepoint. */
static void set_sampling_events(jvmtiEventMode mode)
{
    static const jvmtiEvent events[] = {JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE,
                                        JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END,
                                        JVMTI_EVENT_COMPILED_METHOD_LOAD};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        set_event(mode, events[i]);
}

static void stop_sampling(JNIEnv *jni)
{
    sampler_stop();
    timers_stop();
    methods_describe(jvmti, jni);
    set_sampling_events(JVMTI_DISABLE);
    has_coarse_code = true;
}

static JavaRefusal start_sampling(JNIEnv *jni, const uint32_t *settings)
{
    methods_reset(settings[JAVA_SETTING_CACHE_SIZE]);
    JavaRefusal refusal =
        sampler_start(java_vm, jni, settings[JAVA_SETTING_DEPTH], settings[JAVA_SETTING_RING_SIZE]);
    if (refusal)
        return refusal;
    set_sampling_events(JVMTI_ENABLE);
    methods_prepare_all(jvmti, jni);
    bool is_started =
        timers_start(settings[JAVA_SETTING_PERIOD_NS]) &&
        message_send(JAVA_RECORD_STARTED, (MessagePart){&has_coarse_code, 1}, (MessagePart){0});
    return is_started ? JAVA_REFUSAL_NONE : JAVA_REFUSAL_NO_RESOURCES;
}

static Orders read_orders(void)
{
    static const uint32_t least[] = {1000000000 / JAVA_MAX_FREQUENCY_HZ, 1, JAVA_LEAST_SIZE,
                                     JAVA_LEAST_SIZE};
    static const uint32_t most[] = {1000000000, JAVA_MAX_DEPTH, JAVA_MAX_SIZE, JAVA_MAX_SIZE};
    Orders orders;
    bool is_valid = channel_owner() != 0;
    for (size_t i = 0; i < CHANNEL_SETTINGS; i++) {
        orders.settings[i] = shared_acquire(channel_header->invitation.settings[i]);
        is_valid &= orders.settings[i] >= least[i] && orders.settings[i] <= most[i];
    }
    orders.session = shared_load(java_channel()->session);
    return is_valid ? orders : (Orders){0};
}

static void follow(JNIEnv *jni, const Orders *orders)
{
    if (followed.settings[JAVA_SETTING_PERIOD_NS])
        stop_sampling(jni);
    followed = *orders;
    JavaRefusal refusal = JAVA_REFUSAL_NONE;
    if (orders->settings[JAVA_SETTING_PERIOD_NS] &&
        (refusal = start_sampling(jni, orders->settings)))
        stop_sampling(jni);
    refuse(refusal);
}

/* False once the JVM has ended. */
static bool make_pass(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    bool is_alive = !has_died;
    Orders orders = read_orders();
    if (is_alive && memcmp(&orders, &followed, sizeof orders) != 0)
        follow(jni, &orders);
    if (is_alive)
        methods_describe(jvmti, jni);
    pthread_mutex_unlock(&lock);
    return is_alive;
}

static void wait_for_pass(void)
{
    uint32_t *period_ns = &channel_header->invitation.settings[JAVA_SETTING_PERIOD_NS];
    if (shared_load(*period_ns) || followed.settings[JAVA_SETTING_PERIOD_NS])
        nanosleep(&(struct timespec){0, PASS_INTERVAL_NS}, NULL);
    else
        syscall(SYS_futex, period_ns, FUTEX_WAIT, 0, NULL);
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "sonde-agent");
    JNIEnv *jni;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, "sonde-agent", NULL};
    if ((*java_vm)->AttachCurrentThreadAsDaemon(java_vm, (void **)&jni, &arguments) != JNI_OK) {
        refuse(JAVA_REFUSAL_NO_RESOURCES);
        return unused;
    }
    while (make_pass(jni))
        wait_for_pass();
    for (;;) /* detaching would race with the JVM's own end */
        pause();
}

static void start_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        refuse(JAVA_REFUSAL_NO_RESOURCES);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the JVM fixes these signatures. */

static void on_vm_init(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    start_thread();
}

static void on_vm_death(jvmtiEnv *environment, JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    has_died = true;
    stop_sampling(jni);
    pthread_mutex_unlock(&lock);
}

static void on_thread_start(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    timers_add_this_thread();
}

static void on_thread_end(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    timers_remove_this_thread();
}

static void on_class_load(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jclass class)
{
}

static void on_class_prepare(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jclass class)
{
    methods_prepare_class(environment, class);
}

static void on_compiled(jvmtiEnv *environment, jmethodID method, jint size, const void *code,
                        jint map_length, const jvmtiAddrLocationMap *map, const void *details)
{
}

static bool has_early_key(void)
{
    pthread_key_t key;
    return pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0 &&
           key < KEYS_WITHOUT_ALLOCATION;
}

/* False if there is nothing more to do; the channel, if there is one, then says why. */
static bool set_up(JavaVM *vm)
{
    static const jvmtiCapabilities capabilities = {.can_get_source_file_name = 1,
                                                   .can_get_line_numbers = 1,
                                                   .can_generate_compiled_method_load_events = 1};
    static const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init,
                                                  .VMDeath = on_vm_death,
                                                  .ThreadStart = on_thread_start,
                                                  .ThreadEnd = on_thread_end,
                                                  .ClassLoad = on_class_load,
                                                  .ClassPrepare = on_class_prepare,
                                                  .CompiledMethodLoad = on_compiled};
    if (java_vm || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
        return false;
    java_vm = vm;
    bool is_signal_safe = has_early_key();
    channel_open();
    if (!channel_header->magic || !java_channel())
        return false;
    if (!is_signal_safe)
        refuse(JAVA_REFUSAL_NO_RESOURCES);
    else if ((*jvmti)->AddCapabilities(jvmti, &capabilities) != JVMTI_ERROR_NONE ||
             (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) != JVMTI_ERROR_NONE)
        refuse(JAVA_REFUSAL_NOT_HOTSPOT);
    else
        set_event(JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH);
    return !shared_load(java_channel()->refusal);
}

/* Any other result would stop the JVM. */
JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    if (!set_up(vm))
        return JNI_OK;
    set_event(JVMTI_ENABLE, JVMTI_EVENT_VM_INIT);
    has_coarse_code = !channel_owner();
    if (!has_coarse_code)
        set_event(JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    return JNI_OK;
}

JNIEXPORT jint Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    if (set_up(vm)) {
        has_coarse_code = true;
        start_thread();
    }
    if (!java_vm)
        return JNI_EDETACHED; /* the JVM is still starting */
    return channel_header->magic ? JNI_OK : JNI_ENOMEM;
}

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop
