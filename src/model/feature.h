/* What the agent's rules can enable for a process. */
#pragma once

typedef enum {
    FEATURE_ON_CPU = 1 << 0,
    FEATURE_OFF_CPU = 1 << 1,
    FEATURE_MEMORY = 1 << 2,
    FEATURE_JAVA = 1 << 3,
    FEATURE_INFO = 1 << 4, /* its command line and its counters; nothing inside it is looked at */
} Feature;

/* A process with any of these may be read, and has its spans and pipelines collected. */
#define FEATURES_OF_PROFILES (FEATURE_ON_CPU | FEATURE_OFF_CPU | FEATURE_MEMORY | FEATURE_JAVA)
#define ALL_FEATURES (FEATURES_OF_PROFILES | FEATURE_INFO)
