/* Changes who it is on orders, one a line, and answers each with a line once it is carried out.
 *
 *   before MS, after MS   spin in a function of that name
 *   thread MS             likewise in in_thread(), on a new thread
 *   child MS              likewise in in_child(), in a child that is named "stranger"
 *   name TEXT, title TEXT rename it by prctl(), or by overwriting its arguments
 *   exec PATH             becomes that copy of this program
 *   lease MB              allocates that much, and keeps it
 *   many COUNT            starts that many children, one by one, of which every hundredth lingers
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "planted.h"

PLANTED static void before(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void after(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED static void *in_thread(void *duration_ms)
{
    SPIN((long)duration_ms);
    return NULL;
}

PLANTED static void in_child(long duration_ms)
{
    SPIN(duration_ms);
}

/* The child gets this thread's name, so it never has the process's. */
static void *start_stranger(void *duration_ms)
{
    prctl(PR_SET_NAME, "stranger");
    if (fork() == 0) {
        in_child((long)duration_ms);
        _exit(0);
    }
    return NULL;
}

PLANTED static void lease(long size_mb)
{
    KEEP(malloc(size_mb << 20));
}

static void start_many(long count, const char *program)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0) {
            execl(program, program, i % 100 ? "quit" : "linger", NULL);
            _exit(1);
        }
        if (i % 100)
            waitpid(child, NULL, 0);
    }
    while (wait(NULL) > 0) {
    }
}

static void carry_out(const char *order, const char *text, char **arguments)
{
    long amount = strtol(text, NULL, 10);
    pthread_t thread;
    if (!strcmp(order, "before")) {
        before(amount);
    } else if (!strcmp(order, "after")) {
        after(amount);
    } else if (!strcmp(order, "thread") || !strcmp(order, "child")) {
        pthread_create(&thread, NULL, *order == 't' ? in_thread : start_stranger, (void *)amount);
        pthread_join(thread, NULL);
    } else if (!strcmp(order, "name")) {
        prctl(PR_SET_NAME, text);
    } else if (!strcmp(order, "title")) {
        strncpy(arguments[0], text, strlen(arguments[0]));
    } else if (!strcmp(order, "exec")) {
        execl(text, text, "answer", NULL);
    } else if (!strcmp(order, "lease")) {
        lease(amount);
    } else if (!strcmp(order, "many")) {
        start_many(amount, arguments[0]);
    }
    wait(NULL);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "linger"))
        usleep(600000);
    if (!strcmp(mode, "quit") || !strcmp(mode, "linger"))
        return 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!strcmp(mode, "answer"))
        puts("done");
    for (char order[16], text[4096]; scanf("%15s %4095[^\n]", order, text) == 2; puts("done"))
        carry_out(order, text, arguments);
}
