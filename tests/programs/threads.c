/* The main thread and two others use 20%, 50% and 30% of the time. */
#include <pthread.h>

#include "planted.h"

PLANTED void leaf(long duration_ms)
{
    SPIN(duration_ms);
}

PLANTED void *first_worker(void *unused)
{
    leaf(150);
    return unused;
}

PLANTED void *second_worker(void *unused)
{
    leaf(90);
    return unused;
}

int main(void)
{
    pthread_t first, second;
    if (pthread_create(&first, NULL, first_worker, NULL) ||
        pthread_create(&second, NULL, second_worker, NULL))
        return 1;
    leaf(60);
    return pthread_join(first, NULL) || pthread_join(second, NULL);
}
