/* Programs that do to libsonde all that real ones might. */
#include <dlfcn.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe_scenario.h"
#include "wire/probe_channel.h"

static void many(int count)
{
    for (int i = 0; i < count; i++) {
        SONDE_SCOPE("many");
    }
}

static void crash(void)
{
    SONDE_SCOPE("outer");
    (void)SONDE_BEGIN_ASYNC("pending");
    many(100);
    (void)SONDE_BRANCH("counted", 1);
    SONDE_SCOPE("inner");
    spin(1000000);
    many(1);
    raise(SIGKILL);
}

static void forks(void)
{
    SONDE_SCOPE("around-fork");
    many(5);
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            many(10);
            return;
        }
    }
    while (wait(NULL) > 0)
        continue;
    many(5);
}

static void execs(void)
{
    SONDE_SCOPE("before-exec");
    many(3);
    execl(scenario_arguments[0], scenario_arguments[0], "unbalanced", (char *)NULL);
}

static void closes_descriptors(void)
{
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    require(dup2(1, CHANNEL_LOWEST_DESCRIPTOR) == CHANNEL_LOWEST_DESCRIPTOR);
    many(10);
    if (fork() == 0) {
        many(10);
        require(write(CHANNEL_LOWEST_DESCRIPTOR, "kept\n", 5) == 5);
    }
    wait(NULL);
}

/* As a control loop does. It prints its peak memory in kilobytes. */
static void locks_memory(void)
{
    require(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    many(10);
    (void)SONDE_BRANCH("counted", 1);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

static void unloads(void)
{
    for (int round = 0; round < 10; round++) {
        void *library = dlopen(scenario_arguments[2 + round % 2], RTLD_NOW);
        require(library != NULL);
        ((void (*)(void))dlsym(library, "work"))();
        dlclose(library);
    }
}

static void unbalanced(void)
{
    SONDE_END(((sonde_span){0, 0}));
    SONDE_END(((sonde_span){12345, UINT64_MAX}));
    sonde_span outer = SONDE_BEGIN("outer"), twice = SONDE_BEGIN("twice");
    SONDE_END(twice);
    SONDE_END(twice);
    sonde_span first = SONDE_BEGIN("first"), second = SONDE_BEGIN("second");
    SONDE_END(first);
    spin(1000000);
    SONDE_END(second);
    (void)SONDE_BEGIN("never-ended");
    SONDE_END(outer);
}

static volatile sig_atomic_t signal_count;
static sigjmp_buf escape;

static void count_signal(int number)
{
    SONDE_SCOPE_ARG("handler", number);
    (void)SONDE_BRANCH("in-handler", 1);
    signal_count++;
}

static void escape_from_signal(int number)
{
    signal_count++;
    siglongjmp(escape, number);
}

static void alarm_every(int microseconds, void (*handler)(int))
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* Nearly all of its time is inside probes, so that is where signals land. */
static void signals(void)
{
    int spans = 0;
    alarm_every(100, count_signal);
    for (errno = EDOM; signal_count < 200 && spans < 4000000; spans += 100)
        many(100);
    require(errno == EDOM);
    alarm_every(0, SIG_IGN);
    printf("%d %d\n", spans, signal_count);
}

static void jumps_from_signals(void)
{
    if (!sigsetjmp(escape, 1))
        alarm_every(100, escape_from_signal);
    while (signal_count < 50)
        many(100);
    alarm_every(0, SIG_IGN);
    for (int i = 0; i < 1000; i++) {
        SONDE_SCOPE("afterwards");
    }
}

static ProbeChannel *find_channel(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *end; fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoul(line, &end, 16);
        if (strstr(line, PROBE_CHANNEL_NAME) && strtoul(end + 1, NULL, 16) - start > 1 << 20) {
            fclose(maps);
            return (ProbeChannel *)start;
        }
    }
    abort();
}

/* With its recorder, which is its parent, stopped, it writes more than the channel holds. It prints
 * how many spans that was, and the time just inside and just outside the span "around". */
static void overflows(void)
{
    many(1);
    ProbeChannel *channel = find_channel();
    long long before = now_ns();
    sonde_span around = SONDE_BEGIN("around"), cut = SONDE_BEGIN("cut");
    long long first = now_ns();
    kill(getppid(), SIGSTOP);
    int spans = 1;
    for (; !shared_load(channel->channel.rings[0].dropped); spans += 1000)
        many(1000);
    SONDE_END(cut);
    kill(getppid(), SIGCONT);
    while (shared_load(channel->channel.blocks_taken[1]))
        usleep(1000);
    long long last = now_ns();
    SONDE_END(around);
    printf("%d %lld %lld\n", spans, last - first, now_ns() - before);
}

static void scribble_on(void *start, size_t size, unsigned *seed)
{
    for (int i = 0; i < 4; i++)
        ((volatile char *)start)[rand_r(seed) % size] = (char)rand_r(seed);
}

static void scribbles(void)
{
    unsigned seed = strtoul(scenario_arguments[2], NULL, 10);
    many(1);
    ProbeChannel *probes = find_channel();
    Channel *channel = &probes->channel;
    for (int round = 0; round < 200; round++) {
        SONDE_SCOPE_ARG("round", round);
        SONDE_SCOPE_SAMPLED("sampled", 2);
        SONDE_COUNTER("counter", SONDE_CASE("case", round));
        many(300);
        scribble_on(channel->blocks, 8 * sizeof(Block), &seed);
        if (round % 4 == 0)
            scribble_on(&channel->blocks[rand_r(&seed) % 8], 24, &seed);
        if (round > 100) {
            scribble_on(channel->rings, 2 * sizeof(Ring), &seed);
            scribble_on(channel->rings_taken, 2, &seed);
            scribble_on(channel->blocks_taken, 2, &seed);
            scribble_on(probes->entries, 8 * sizeof(ProbeEntry), &seed);
            scribble_on(&probes->last_probe, 96, &seed);
        }
        if (round > 190)
            scribble_on(&channel->header, sizeof channel->header, &seed);
        usleep(500);
    }
    puts("unharmed");
}

int main(int argc, char **argv)
{
    static const Scenario scenarios[] = {{"crash", crash},
                                         {"forks", forks},
                                         {"execs", execs},
                                         {"closes-descriptors", closes_descriptors},
                                         {"locks-memory", locks_memory},
                                         {"unloads", unloads},
                                         {"unbalanced", unbalanced},
                                         {"signals", signals},
                                         {"jumps-from-signals", jumps_from_signals},
                                         {"overflows", overflows},
                                         {"scribbles", scribbles},
                                         {NULL, NULL}};
    (void)argc;
    return play(scenarios, argv);
}
