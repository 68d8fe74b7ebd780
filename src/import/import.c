#include "import/import.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "store/recording.h"

/* An import disturbs no target, and a stack that the writer forgets is stored and read twice. */
#define STACK_MEMORY_FACTOR 32

/* The least particular is the last to be asked. */
static const Importer *const importers[] = {
    &importer_pprof,      &importer_gstreamer, &importer_vmstat,
    &importer_tegrastats, &importer_perf,      &importer_folded,
};

static bool is_its(const Importer *importer, const Import *import)
{
    if (import->options->format)
        return g_ascii_strcasecmp(import->options->format, importer->name) == 0;
    return importer->recognises ? importer->recognises(input_head(import->input))
                                : input_is_binary(import->input);
}

static const Importer *recognise(const Import *import, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
        if (is_its(importers[i], import))
            return importers[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", importers[i]->name);
    }
    const char *first = *input_head(import->input);
    if (import->options->format)
        error_set(error, ERROR_USAGE, "'%s' is not a format. Choose from %s.",
                  import->options->format, names->str);
    else if (!first)
        error_set(error, ERROR_INPUT, "%s is empty.", import->name);
    else
        error_set(error, ERROR_INPUT, "%s, line 1: it is in none of the formats (%s): '%.60s'",
                  import->name, names->str, first);
    return NULL;
}

static bool check_options(const Importer *importer, const ImportOptions *options, GError **error)
{
    if (importer != &importer_folded &&
        (options->type != PROFILE_CPU || options->process || options->frequency_hz))
        return fail(error, ERROR_USAGE,
                    "--type, --process and -F go with folded stacks, and this is %s.",
                    importer->name);
    if (options->frequency_hz && options->type != PROFILE_CPU)
        return fail(error, ERROR_USAGE, "-F goes with --type cpu.");
    return importer == &importer_vmstat ||
           (!options->cpu_count && (!options->interval_ns || importer == &importer_tegrastats)) ||
           fail(error, ERROR_USAGE,
                "--cpus goes with vmstat, and --interval with that or tegrastats. This is %s.",
                importer->name);
}

const Importer *import_read(Import *import, GError **error)
{
    import->end_ns = IMPORT_START_NS;
    const Importer *importer = recognise(import, error);
    if (!importer || !check_options(importer, import->options, error) ||
        !importer->read(import, error))
        return NULL;
    if (import->count)
        return importer;
    error_set(error, ERROR_INPUT, "%s has no %s.", import->name, importer->unit);
    return NULL;
}

static Input *open_input(const char *input_path, const char *name, const char *path,
                         int64_t *modified_ns, GError **error)
{
    g_auto(Descriptor) fd =
        g_str_equal(input_path, "-") ? dup(STDIN_FILENO) : open(input_path, O_RDONLY | O_CLOEXEC);
    struct stat input, output;
    if (fd < 0 || fstat(fd, &input) < 0) {
        error_set_errno(error, "cannot read %s", name);
        return NULL;
    }
    if (stat(path, &output) == 0 && output.st_dev == input.st_dev &&
        output.st_ino == input.st_ino) {
        error_set(error, ERROR_USAGE,
                  "the output would replace the input. Choose another with -o.");
        return NULL;
    }
    *modified_ns = CLAMP(input.st_mtim.tv_sec, 0, 4 * IMPORT_MAX_NS / NS_PER_S) * NS_PER_S;
    return input_new(descriptor_steal(&fd), name, error);
}

static bool fill(Import *import, StoreWriter *writer, int64_t modified_ns, ImportResult *result,
                 GError **error)
{
    result->importer = import_read(import, error);
    if (!result->importer)
        return false;
    result->count = import->count;
    Sink *sink = import->sink;
    sink->property(sink, IMPORT_FORMAT_PROPERTY, result->importer->name);
    sink->property(sink, "target", import->name);
    sink->property(sink, "sonde_version", SONDE_VERSION);
    /* A file without dates is taken to have ended when it was last written. */
    store_writer_set_wall_clock(writer, IMPORT_START_NS,
                                import->wall_ns ? import->wall_ns
                                                : modified_ns - (import->end_ns - IMPORT_START_NS));
    return imported_stacks_commit(import->stacks, import->end_ns, error) &&
           store_writer_finish(writer, error);
}

bool import_file(const char *input_path, const char *path, const ImportOptions *options,
                 ImportResult *result, GError **error)
{
    const char *name = g_str_equal(input_path, "-") ? "standard input" : input_path;
    int64_t modified_ns;
    g_autoptr(Input) input = open_input(input_path, name, path, &modified_ns, error);
    g_autofree char *draft = g_strdup_printf("%s.%d.part", path, getpid());
    g_autoptr(StoreWriter) writer =
        input ? store_writer_create(draft, IMPORT_START_NS, error) : NULL;
    if (!writer)
        return false;
    store_writer_scale_memory(writer, STACK_MEMORY_FACTOR);
    Sink *sink = store_writer_sink(writer);
    g_autoptr(ImportedStacks) stacks = imported_stacks_new(sink, writer);
    Import import = {
        .options = options, .name = name, .input = input, .sink = sink, .stacks = stacks};
    if (!fill(&import, writer, modified_ns, result, error) ||
        !store_writer_rename(writer, path, error)) {
        store_writer_finish(writer, NULL);
        store_writer_withdraw(writer);
        return false;
    }
    result->warnings = g_ptr_array_new_with_free_func(g_free);
    for (const char *warning; (warning = store_writer_warning(writer, result->warnings->len));)
        g_ptr_array_add(result->warnings, g_strdup(warning));
    return true;
}
