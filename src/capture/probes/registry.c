#include "capture/probes/registry.h"

#include <inttypes.h>

#include "capture/governor.h"
#include "capture/probes/function_names.h"
#include "capture/trace_pattern.h"

/* One process can fill only half of this. */
#define MAX_PROBES (2 * PROBE_LIMIT)

/* What a span costs beyond its two timestamps, as bench/probes.py finds it. */
#define MANUAL_EXTRA_NS 3
#define HOOK_EXTRA_NS 8

struct Registry {
    Sink *sink;
    const ProbeOptions *options;
    double tick_cost_ns;
    GHashTable *probes; /* by all that describes them */
    GStringChunk *texts;
    FunctionNames *function_names;
    GHashTable *matched_patterns; /* a set */
};

Registry *registry_new(Sink *sink, const ProbeOptions *options, double tick_cost_ns)
{
    Registry *registry = g_new(Registry, 1);
    *registry = (Registry){.sink = sink,
                           .options = options,
                           .tick_cost_ns = tick_cost_ns,
                           .probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           .texts = g_string_chunk_new(4096),
                           .function_names = function_names_new(),
                           .matched_patterns = g_hash_table_new(NULL, NULL)};
    return registry;
}

void registry_free(Registry *registry)
{
    for (char **pattern = registry->options->patterns; pattern && *pattern; pattern++) {
        if (registry->options->has_uprobes ||
            g_hash_table_contains(registry->matched_patterns, *pattern))
            continue;
        sink_warn(registry->sink,
                  "--trace '%s' matched no function that was called. Uprobes need root and the bpf "
                  "back end; without them it sees only code that is built with "
                  "-finstrument-functions and linked with -lsonde.",
                  *pattern);
    }
    g_hash_table_unref(registry->probes);
    g_hash_table_unref(registry->matched_patterns);
    g_string_chunk_free(registry->texts);
    function_names_free(registry->function_names);
    g_free(registry);
}

static char *copy_text(const ProbeChannel *channel, uint32_t offset, size_t limit)
{
    offset %= PROBE_TEXT_SIZE;
    return g_strndup(channel->text + offset, MIN(limit, PROBE_TEXT_SIZE - offset));
}

static Probe *intern(Registry *registry, Probe wanted)
{
    g_autofree char *key =
        g_strdup_printf("%d %d %u %u %u %" PRId64 " %zu %s%s", wanted.kind, wanted.origin,
                        wanted.line, wanted.level, wanted.sample_period, wanted.deadline_ns,
                        strlen(wanted.name), wanted.name, wanted.file);
    Probe *probe = g_hash_table_lookup(registry->probes, key);
    if (probe)
        return probe;
    if (g_hash_table_size(registry->probes) == MAX_PROBES) {
        registry->sink->warning(registry->sink, "there are more than 262,144 distinct probes, and "
                                                "the rest are not recorded. Use fewer names.");
        return NULL;
    }
    probe = g_new(Probe, 1);
    *probe = wanted;
    probe->id = probe_new_id();
    probe->name = g_string_chunk_insert_const(registry->texts, wanted.name);
    probe->file = g_string_chunk_insert_const(registry->texts, wanted.file);
    g_hash_table_insert(registry->probes, g_steal_pointer(&key), probe);
    registry->sink->probe(registry->sink, probe);
    return probe;
}

static bool is_traced(Registry *registry, const char *path, const FunctionName *name)
{
    bool is_matched = false;
    for (char **pattern = registry->options->patterns; *pattern; pattern++) {
        if (trace_pattern_matches(*pattern, path, name->function) ||
            (name->symbol && trace_pattern_matches(*pattern, path, name->symbol))) {
            g_hash_table_add(registry->matched_patterns, *pattern);
            is_matched = true;
        }
    }
    return is_matched;
}

static Probe *find_function(Registry *registry, const FunctionPlace *place)
{
    if (!registry->options->patterns)
        return NULL;
    g_autoptr(GError) error = NULL;
    const FunctionName *name = function_names_find(registry->function_names, place, &error);
    if (!name)
        registry->sink->warning(registry->sink, error->message);
    if (!name || !is_traced(registry, place->path, name))
        return NULL;
    return intern(registry, (Probe){.kind = PROBE_SPAN,
                                    .origin = ORIGIN_HOOK,
                                    .name = name->function,
                                    .file = place->path,
                                    .sample_period = 1,
                                    .cost_ns = 2 * registry->tick_cost_ns + HOOK_EXTRA_NS});
}

Probe *registry_find(Registry *registry, int32_t pid, const ProbeChannel *channel, uint32_t number)
{
    static const struct {
        ProbeKind kind;
        int timestamps;
    } kinds[] = {[ENTRY_SPAN] = {PROBE_SPAN, 2},
                 [ENTRY_COUNTER] = {PROBE_COUNTER, 1},
                 [ENTRY_BRANCH] = {PROBE_BRANCH, 0},
                 [ENTRY_CASE] = {PROBE_CASE, 0}};
    ProbeEntry entry = *(const volatile ProbeEntry *)&channel->entries[number % PROBE_LIMIT];
    g_autofree char *file = copy_text(channel, entry.file, PROBE_PATH_LIMIT);
    if (entry.kind == ENTRY_FUNCTION)
        return find_function(registry, &(FunctionPlace){pid, file, entry.inode, entry.file_offset});
    if (entry.kind == ENTRY_UNFINISHED || entry.kind >= G_N_ELEMENTS(kinds))
        return NULL;
    g_autofree char *name = copy_text(channel, entry.name, PROBE_NAME_LIMIT);
    double cost_ns = kinds[entry.kind].timestamps * registry->tick_cost_ns + MANUAL_EXTRA_NS;
    return intern(registry, (Probe){.kind = kinds[entry.kind].kind,
                                    .origin = ORIGIN_MANUAL,
                                    .name = name,
                                    .file = file,
                                    .line = entry.line,
                                    .level = MIN(entry.level, PROBE_MAX_LEVEL),
                                    .deadline_ns = MAX(entry.deadline_ns, 0),
                                    .sample_period = CLAMP(entry.sample_period, 1, INT32_MAX),
                                    .cost_ns = cost_ns});
}

void registry_govern(Registry *registry, Probe *probe, uint32_t period, int64_t time_ns)
{
    Governed governed = period == GOVERNOR_OFF ? GOVERNED_OFF : GOVERNED_SAMPLED;
    if (governed > probe->governed) {
        probe->governed = governed;
        probe->governed_ns = time_ns;
    }
    if (governed == GOVERNED_SAMPLED)
        probe->sample_period = MAX(probe->sample_period, period);
    registry->sink->probe(registry->sink, probe);
}
