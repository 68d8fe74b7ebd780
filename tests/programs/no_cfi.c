/* Spends its time in main > outer > realigned > inner, and the same under a thread's start. It is
 * built without CFI, and only realigned() has reason to keep a frame pointer. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))

static volatile long sink;

KEPT static void inner(volatile char *bytes)
{
    for (long i = 0; i < 100000; i++)
        bytes[i % 64] += (char)i;
}

KEPT static void realigned(void)
{
    _Alignas(64) volatile char bytes[64] = {0};
    inner(bytes);
    sink += bytes[1];
}

KEPT static void outer(void)
{
    for (int i = 0; i < 1000; i++)
        realigned();
}

static void *thread_main(void *argument)
{
    outer();
    return argument;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    outer();
    pthread_join(thread, NULL);
    exit(0);
}
