#include "history/folder.h"

#include <fcntl.h>

#include "base/error.h"
#include "history/adder.h"
#include "history/catalog.h"
#include "history/segment.h"

#define MAX_ATTEMPTS 100
#define MAX_HELD_OPEN 256
#define MAX_SINGLE_SPANS 10000 /* in a step */
#define MAX_FRAMES (256 << 20) /* in the stacks of one answer */
#define MAX_ROWS (16 << 20)

typedef struct {
    History history;
    Descriptor fd; /* of the store */
} Folder;

typedef enum {
    ATTEMPT_DONE,
    ATTEMPT_OVERTAKEN, /* a segment was merged or expired meanwhile */
    ATTEMPT_FAILED,
} Attempt;

static bool fail_reading(const char *path, GError **error)
{
    if (errno != EACCES)
        return fail_errno(error, "cannot read the store in %s", path);
    return fail(error, ERROR_PERMISSION,
                "cannot read the store in %s: permission denied. Use sudo, or join the folder's "
                "group if that may read it.",
                path);
}

static bool is_in_range(const Segment *segment, int64_t from_ns, int64_t to_ns)
{
    return !segment_is_empty(segment) && segment->start_ns < to_ns && segment->end_ns >= from_ns;
}

static Attempt open_segment(const Folder *folder, Segment *segment, GError **error)
{
    if (segment_open(segment, folder->fd)) {
        if (segment->verdict != BLOCK_NEWER)
            return ATTEMPT_DONE;
        error_set(error, ERROR_INPUT, "cannot read %s: a newer Sonde wrote to it. Upgrade Sonde.",
                  folder->history.name);
        return ATTEMPT_FAILED;
    }
    if (errno == ENOENT)
        return ATTEMPT_OVERTAKEN;
    if (errno == EACCES || errno == EMFILE || errno == ENFILE) {
        fail_reading(folder->history.name, error);
        return ATTEMPT_FAILED;
    }
    segment->verdict = BLOCK_DAMAGED;
    return ATTEMPT_DONE;
}

/* Those in the range are held open, so that the agent cannot take them away. */
static GArray *open_segments(const Folder *folder, int64_t from_ns, int64_t to_ns, GError **error)
{
    Attempt attempt = ATTEMPT_OVERTAKEN;
    for (int i = 0; i < MAX_ATTEMPTS && attempt == ATTEMPT_OVERTAKEN; i++) {
        g_autoptr(GArray) segments = segments_list(folder->fd, NULL);
        if (!segments)
            break;
        attempt = ATTEMPT_DONE;
        for (guint next = 0, held = 0; next < segments->len && attempt == ATTEMPT_DONE; next++) {
            Segment *segment = &g_array_index(segments, Segment, next);
            attempt = open_segment(folder, segment, error);
            if (!is_in_range(segment, from_ns, to_ns) || held++ >= MAX_HELD_OPEN)
                descriptor_clear(&segment->fd);
        }
        if (attempt == ATTEMPT_DONE)
            return g_steal_pointer(&segments);
    }
    if (attempt != ATTEMPT_FAILED)
        fail_reading(folder->history.name, error);
    return NULL;
}

static bool find_extent(History *history, int64_t *start_ns, int64_t *end_ns, GError **error)
{
    g_autoptr(GArray) segments = open_segments((Folder *)history, INT64_MIN, INT64_MIN, error);
    if (!segments)
        return false;
    *start_ns = INT64_MAX;
    *end_ns = INT64_MIN;
    const char *damaged = NULL;
    FOR_EACH_ROW (Segment, segment, segments) {
        *start_ns = MIN(*start_ns, segment->start_ns);
        *end_ns = MAX(*end_ns, segment->end_ns);
        damaged = segment->verdict == BLOCK_SOUND ? damaged : segment->name;
    }
    if (*start_ns <= *end_ns)
        return true;
    if (damaged)
        return fail(error, ERROR_INPUT, "%s holds nothing but damaged files, such as %s/%s.",
                    history->name, STORE_FOLDER, damaged);
    return fail(error, ERROR_INPUT,
                "%s holds nothing yet. A running agent adds to it at each flush.", history->name);
}

/* False if it is damaged. */
static bool add_segment(Adder *adder, const Segment *segment, const HistoryQuery *query)
{
    g_autoptr(Names) names = names_new();
    adder_set_source(adder, names);
    adder_take_steps_whole(adder, segment->step_ns);
    SegmentReader reader = {.segment = segment, .names = names};
    for (Rows *rows; adder_row_count(adder) <= MAX_ROWS &&
                     (rows = segment_next(&reader, query->from_ns, query->to_ns));) {
        adder_add(adder, rows);
        rows_free(rows);
    }
    return !reader.has_met_damage;
}

static Attempt add_segments(const Folder *folder, Adder *adder, const HistoryQuery *query,
                            GError **error)
{
    g_autoptr(GArray) segments = open_segments(folder, query->from_ns, query->to_ns, error);
    if (!segments)
        return ATTEMPT_FAILED;
    FOR_EACH_ROW (Segment, segment, segments) {
        bool is_wanted = is_in_range(segment, query->from_ns, query->to_ns);
        Attempt attempt =
            is_wanted && segment->fd < 0 ? open_segment(folder, segment, error) : ATTEMPT_DONE;
        if (attempt != ATTEMPT_DONE)
            return attempt;
        if ((is_wanted && !add_segment(adder, segment, query)) || segment->verdict != BLOCK_SOUND) {
            g_autofree char *path =
                g_build_filename(folder->history.name, STORE_FOLDER, segment->name, NULL);
            g_autofree char *warning =
                g_strdup_printf("%s is damaged, so some of its time is missing", path);
            adder_warn(adder, (Window){0}, warning);
        }
        descriptor_clear(&segment->fd);
    }
    return ATTEMPT_DONE;
}

static Digest *sum_up(const Folder *folder, const AdderOptions *options, GError **error)
{
    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        g_autoptr(Adder) adder = adder_new(options);
        Attempt attempt = add_segments(folder, adder, options->query, error);
        if (attempt == ATTEMPT_FAILED)
            return NULL;
        if (attempt == ATTEMPT_OVERTAKEN)
            continue;
        g_autoptr(Rows) rows = adder_row_count(adder) <= MAX_ROWS ? adder_take(adder) : NULL;
        Digest *digest = rows ? rows_to_digest(rows, adder_names(adder), MAX_FRAMES, NULL) : NULL;
        if (!digest)
            error_set(error, ERROR_INPUT,
                      "that is too much of %s to read at once. Choose a shorter time, or fewer "
                      "processes.",
                      folder->history.name);
        return digest;
    }
    errno = EAGAIN;
    fail_reading(folder->history.name, error);
    return NULL;
}

static Digest *read_digest(History *history, const HistoryQuery *query, GError **error)
{
    return sum_up((Folder *)history, &(AdderOptions){query, .max_single_spans = MAX_SINGLE_SPANS},
                  error);
}

static bool list(History *history, const HistoryQuery *query, HistoryCatalog *catalog,
                 GError **error)
{
    HistoryQuery all = {query->from_ns, query->to_ns, .step_ns = query->step_ns};
    g_autoptr(Digest) outline =
        sum_up((Folder *)history, &(AdderOptions){&all, .is_outline = true}, error);
    if (outline)
        catalog_fill(catalog, outline, query);
    return outline != NULL;
}

static void free_folder(History *history)
{
    descriptor_clear(&((Folder *)history)->fd);
    g_free(history->name);
    g_free(history);
}

History *folder_history_open(const char *path, GError **error)
{
    g_autofree char *store = g_build_filename(path, STORE_FOLDER, NULL);
    int fd = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT && errno != ENOTDIR) {
        fail_reading(path, error);
        return NULL;
    }
    if (fd < 0) {
        error_set(error, ERROR_INPUT,
                  "cannot read %s: it is not a regular file, and holds no agent's store. Name a "
                  "recording, or the --data folder of 'sonde agent'.",
                  path);
        return NULL;
    }
    Folder *folder = g_new(Folder, 1);
    *folder = (Folder){{g_strdup(path), find_extent, list, read_digest, free_folder}, fd};
    return &folder->history;
}
