#include "capture/trace/catalog.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"

/* Far longer than a call that names one of its functions can wait to be sorted. */
#define KEEP_UNUSED_NS (300 * NS_PER_S)

struct Catalog {
    CatalogOptions options;
    Planner *planner;
    guint function_count;
    PatternResult *results; /* over all files */
    char *stripped_program;

    GMutex lock;           /* over what follows */
    GHashTable *files;     /* TracedFile by identify() */
    GHashTable *by_binary; /* the same, borrowed, by a binary's id */
};

static void free_site(void *site)
{
    g_ptr_array_unref(((SharedSite *)site)->functions);
    g_free(site);
}

static void free_file(void *data)
{
    g_autofree TracedFile *file = data;
    g_hash_table_unref(file->sites);
    g_clear_pointer(&file->plan, plan_free);
    g_clear_pointer(&file->binary, binary_unref);
}

Catalog *catalog_new(const CatalogOptions *options)
{
    Catalog *catalog = g_new(Catalog, 1);
    *catalog =
        (Catalog){.options = *options,
                  .planner = planner_new(),
                  .function_count = options->reserved,
                  .results = g_new0(PatternResult, g_strv_length((char **)options->patterns)),
                  .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file),
                  .by_binary = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&catalog->lock);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    for (size_t i = 0; catalog->options.patterns[i]; i++)
        g_free(catalog->results[i].nearest);
    g_free(catalog->results);
    g_free(catalog->stripped_program);
    planner_free(catalog->planner);
    g_hash_table_unref(catalog->files);
    g_hash_table_unref(catalog->by_binary);
    g_mutex_clear(&catalog->lock);
    g_free(catalog);
}

const char *catalog_flag(const Catalog *catalog)
{
    return catalog->options.flag;
}

static char *identify(const Binary *binary)
{
    struct stat file = {0};
    fstat(binary->fd, &file);
    return g_strdup_printf("%" PRIu64 " %" PRIu64 " %" PRId64 " %ld", (uint64_t)file.st_dev,
                           (uint64_t)file.st_ino, (int64_t)file.st_mtim.tv_sec,
                           file.st_mtim.tv_nsec);
}

static TracedFile *find_file(Catalog *catalog, const Binary *binary)
{
    LOCK_FOR_SCOPE(&catalog->lock);
    TracedFile *file = g_hash_table_lookup(catalog->by_binary, GUINT_TO_POINTER(binary->id));
    if (file)
        return file;
    g_autofree char *identity = identify(binary);
    file = g_hash_table_lookup(catalog->files, identity);
    if (file)
        g_hash_table_insert(catalog->by_binary, GUINT_TO_POINTER(binary->id), file);
    return file;
}

static void add_results(Catalog *catalog, const Plan *plan, const Binary *binary)
{
    if (plan->is_stripped_program && !catalog->stripped_program)
        catalog->stripped_program = g_strdup(binary->path);
    for (guint i = 0; i < plan->results->len; i++) {
        const PatternResult *result = &g_array_index(plan->results, PatternResult, i);
        PatternResult *total = &catalog->results[i];
        total->matches += result->matches;
        if (result->nearest && (!total->nearest || result->distance < total->distance)) {
            g_free(total->nearest);
            total->nearest = g_strdup_printf("'%s' in %s", result->nearest, binary->path);
            total->distance = result->distance;
        }
    }
}

static void prepare_functions(const CatalogOptions *options, Binary *binary, GPtrArray *functions)
{
    for (guint i = 0; i < functions->len; i++) {
        Function *function = functions->pdata[i];
        function->probe.origin = ORIGIN_UPROBE;
        function->binary = binary;
        function->probe.file = binary->path;
        function->probe.cost_ns = 2 * options->hit_cost_ns;
        function->entry_program_fd = function->exit_program_fd = function->jump_program_fd =
            options->program_fd;
    }
    if (options->prepare)
        options->prepare(options->data, functions);
}

static void add_function(TracedFile *file, Function *function)
{
    for (guint i = 0; i < function->sites->len; i++) {
        const Site *site = &g_array_index(function->sites, Site, i);
        SharedSite *shared = g_hash_table_lookup(file->sites, GSIZE_TO_POINTER(site->offset));
        if (!shared) {
            shared = g_new(SharedSite, 1);
            *shared = (SharedSite){.offset = site->offset, .functions = g_ptr_array_new()};
            g_hash_table_insert(file->sites, GSIZE_TO_POINTER(site->offset), shared);
        }
        shared->roles |= site->roles;
        shared->entered = i == 0 ? function : shared->entered;
        g_ptr_array_add(shared->functions, function);
    }
}

/* Functions that have hooks cost the kernel nothing, as long as libsonde is there to time them. */
static guint count_probed(const Plan *plan)
{
    guint count = 0;
    for (guint i = 0; i < plan->functions->len; i++)
        count += !(((Function *)plan->functions->pdata[i])->traits & FUNCTION_CALLS_HOOKS);
    return count;
}

static bool fill(Catalog *catalog, TracedFile *file, Binary *binary, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(Plan) plan = planner_plan(catalog->planner, binary, catalog->options.patterns,
                                        catalog->options.prepare != NULL, &problem);
    if (!plan) {
        sink_warn(catalog->options.sink, "%s cannot look into %s: %s", catalog->options.flag,
                  binary->path, problem->message);
        return true;
    }
    add_results(catalog, plan, binary);
    file->uses_ptrace = plan->uses_ptrace;
    prepare_functions(&catalog->options, binary, plan->functions);
    guint count = catalog->options.prepare ? 0 : count_probed(plan);
    if (catalog->function_count + count > TRACE_MAX_FUNCTIONS) {
        const Function *example = plan->functions->pdata[plan->functions->len - 1];
        return fail(error, ERROR_USAGE,
                    "--trace matches more than %d functions, such as '%s' in %s. Narrow the "
                    "pattern, name one file with LIBRARY:GLOB, or let 'sonde suggest' choose.",
                    TRACE_MAX_FUNCTIONS, example->name, binary->path);
    }
    if (!plan->functions->len)
        return true;
    catalog->function_count += count;
    file->binary = binary_ref(binary);
    file->plan = g_steal_pointer(&plan);
    for (guint i = 0; i < file->plan->functions->len; i++) {
        Function *function = file->plan->functions->pdata[i];
        if (function->refusal)
            sink_warn(catalog->options.sink, "cannot trace %s in %s: %s", function->name,
                      binary->path, function->refusal);
        else
            add_function(file, function);
    }
    return true;
}

const TracedFile *catalog_add(Catalog *catalog, Binary *binary, GError **error)
{
    TracedFile *file = find_file(catalog, binary);
    if (file) {
        file->used_ns = clock_now_ns();
        return file;
    }
    file = g_new0(TracedFile, 1);
    file->used_ns = clock_now_ns();
    file->sites = g_hash_table_new_full(NULL, NULL, NULL, free_site);
    bool is_filled = fill(catalog, file, binary, error);
    LOCK_FOR_SCOPE(&catalog->lock);
    g_hash_table_insert(catalog->files, identify(binary), file);
    g_hash_table_insert(catalog->by_binary, GUINT_TO_POINTER(binary->id), file);
    return is_filled ? file : NULL;
}

static gboolean is_unused(G_GNUC_UNUSED void *identity, void *value, void *attached)
{
    TracedFile *file = value;
    if (g_hash_table_contains(attached, file))
        file->used_ns = clock_now_ns();
    return clock_now_ns() - file->used_ns > KEEP_UNUSED_NS;
}

void catalog_tidy(Catalog *catalog, GHashTable *attached)
{
    planner_rest(catalog->planner);
    LOCK_FOR_SCOPE(&catalog->lock);
    g_hash_table_remove_all(catalog->by_binary);
    g_hash_table_foreach_remove(catalog->files, is_unused, attached);
}

const SharedSite *catalog_find_site(Catalog *catalog, const Binary *binary, uint64_t offset)
{
    const TracedFile *file = find_file(catalog, binary);
    return file ? g_hash_table_lookup(file->sites, GSIZE_TO_POINTER(offset)) : NULL;
}

void catalog_explain_misses(const Catalog *catalog)
{
    for (size_t i = 0; catalog->options.patterns[i]; i++) {
        const PatternResult *result = &catalog->results[i];
        if (result->matches)
            continue;
        g_autoptr(GString) reasons = g_string_new(NULL);
        if (result->nearest)
            g_string_append_printf(reasons, "The nearest name is %s. ", result->nearest);
        if (catalog->stripped_program) {
            g_string_append_printf(reasons, "%s is stripped: install its debug symbols. ",
                                   catalog->stripped_program);
        }
        sink_warn(catalog->options.sink,
                  "--trace '%s' matched no function. %sOne that was inlined everywhere has no code "
                  "of its own: trace its caller, or mark it noinline",
                  catalog->options.patterns[i], reasons->str);
    }
}
