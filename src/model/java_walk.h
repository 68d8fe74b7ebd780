/* Why AsyncGetCallTrace gave no frames. A recording counts each reason in a property. */
#pragma once

#define JAVA_FAILURE_PROPERTY "java_failed_" /* and the reason's name */
#define JAVA_FAILURE_COUNT 10

/* By the negative of its result. */
static const char *const java_failure_names[JAVA_FAILURE_COUNT] = {
    "no-java-frames",          "no-class-events", "gc-active",  "outside-java",
    "outside-java-unwalkable", "unknown-frame",   "unwalkable", "unknown-state",
    "thread-exiting",          "deoptimising",
};
