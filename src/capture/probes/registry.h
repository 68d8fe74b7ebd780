/* The probes of a recording. Those that processes describe alike are one, and the sink hears of
 * each when it is first used. */
#pragma once

#include "capture/probes/options.h"
#include "model/sink.h"
#include "wire/probe_channel.h"

typedef struct Registry Registry;

/* Borrows the sink and the options. */
Registry *registry_new(Sink *sink, const ProbeOptions *options, double tick_cost_ns);

/* Also warns of --trace patterns that matched nothing. */
void registry_free(Registry *registry);

/* The probe with this number in a process's channel, which belongs to the registry. NULL if it is
 * not to be recorded: a function that no pattern matches, or a description that makes no sense. */
Probe *registry_find(Registry *registry, int32_t pid, const ProbeChannel *channel, uint32_t number);

/* Notes a verdict of the governor. */
void registry_govern(Registry *registry, Probe *probe, uint32_t period, int64_t time_ns);
