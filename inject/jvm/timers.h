/* A timer for each thread, which sends it SIGPROF for each period of its own CPU time. They need no
 * privilege and no descriptors, and neither fork nor exec passes them on. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts one for every thread there is. False if the threads cannot be listed. */
bool timers_start(uint32_t period_ns);
void timers_stop(void);

/* For a thread that starts or ends. They do nothing while the timers are stopped. */
void timers_add_this_thread(void);
void timers_remove_this_thread(void);
