/* How a wake-up test is recorded. Each wake-up is a span from when it was due to when its thread
 * ran, whose argument is the CPU. The rest is properties. */
#pragma once

#define JITTER_SPAN "wake-up"

#define JITTER_PERIOD "jitter_period_ns"
#define JITTER_PRIORITY "jitter_priority" /* as granted; 0 for ordinary threads */
#define JITTER_RETRANSMITS "tcp_retransmits"
#define JITTER_DROPS_PREFIX "drops/" /* and an interface */
#define JITTER_IRQ_PREFIX "irq/"     /* and its number; the value is "COUNT CPUS NAME" */
#define JITTER_NO_AFFINITY "-"
