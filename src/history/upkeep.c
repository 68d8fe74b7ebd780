#include "history/upkeep.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/clock.h"
#include "history/adder.h"
#include "history/merge.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define MAX_COUNTED_GAP_NS (3 * DAY_NS)

typedef struct {
    int64_t step_ns;
    int64_t age_ns;    /* from which data has that step */
    int64_t period_ns; /* the most that one segment holds */
} Tier;

static const Tier tiers[] = {
    {MINUTE_NS, 3 * HOUR_NS, 6 * HOUR_NS},
    {10 * MINUTE_NS, 14 * DAY_NS, DAY_NS},
};

static int64_t part_of(int64_t limit, int parts)
{
    return limit > 0 ? MAX(limit / parts, 1) : INT64_MAX;
}

int64_t upkeep_journal_ns(const Retention *retention)
{
    return MIN(HOUR_NS, part_of(retention->age_ns, 8));
}

int64_t upkeep_journal_bytes(const Retention *retention)
{
    return part_of(retention->size_bytes, 16);
}

/* What has been stored since a segment. */
typedef struct {
    int64_t age_ns;
    int64_t newer_bytes;
} Standing;

typedef struct {
    GArray *segments; /* closed again */
    Standing *standings;
} Survey;

static void survey_clear(Survey *survey)
{
    g_clear_pointer(&survey->segments, g_array_unref);
    g_free(survey->standings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

static Segment *segment_at(const Survey *survey, guint position)
{
    return &g_array_index(survey->segments, Segment, position);
}

static void find_standings(Survey *survey, const Retention *retention)
{
    int64_t max_gap_ns = MIN(MAX_COUNTED_GAP_NS, part_of(retention->age_ns, 4));
    survey->standings = g_new(Standing, survey->segments->len + 1);
    Standing standing = {0};
    int64_t gaps_ns = 0; /* the part of the age that lies between segments */
    const Segment *later = NULL;
    for (guint i = survey->segments->len; i-- > 0;) {
        const Segment *segment = segment_at(survey, i);
        if (later && !segment_is_empty(segment)) {
            int64_t gap_ns = later->start_ns - segment->end_ns;
            /* A clock that was set back, as at a boot, leaves a gap when it is put right. */
            gap_ns = ABS(gap_ns) <= max_gap_ns ? MAX(gap_ns, -gaps_ns) : 0;
            gaps_ns += gap_ns;
            standing.age_ns += gap_ns;
        }
        survey->standings[i] = standing;
        standing.newer_bytes += segment->size_bytes;
        if (segment_is_empty(segment))
            continue;
        /* Only a step of the clock inside one flush makes a segment longer than that. */
        int64_t length_ns = segment->end_ns - segment->start_ns;
        standing.age_ns += length_ns <= 2 * DAY_NS ? length_ns : 0;
        later = segment;
    }
}

/* Also removes what a merge that was killed had replaced. */
static bool survey_take(Survey *survey, int folder_fd, const Retention *retention)
{
    g_autoptr(GPtrArray) replaced = g_ptr_array_new_with_free_func(g_free);
    survey->segments = segments_list(folder_fd, replaced);
    if (!survey->segments)
        return false;
    for (guint i = 0; i < replaced->len; i++) {
        if (unlinkat(folder_fd, replaced->pdata[i], 0) < 0 && errno != ENOENT)
            return false;
    }
    FOR_EACH_ROW (Segment, segment, survey->segments) {
        segment_open(segment, folder_fd); /* one that cannot be read is left empty */
        descriptor_clear(&segment->fd);
    }
    find_standings(survey, retention);
    return true;
}

int64_t upkeep_expire(int folder_fd, const Retention *retention)
{
    g_auto(Survey) survey = {0};
    if (!survey_take(&survey, folder_fd, retention))
        return -1;
    /* The journal needs room to grow in. */
    int64_t room_bytes = retention->size_bytes - upkeep_journal_bytes(retention);
    for (guint i = 0; i < survey.segments->len; i++) {
        const Segment *segment = segment_at(&survey, i);
        const Standing *standing = &survey.standings[i];
        int64_t size_bytes = standing->newer_bytes + segment->size_bytes;
        bool is_past = (retention->age_ns > 0 && standing->age_ns >= retention->age_ns) ||
                       (retention->size_bytes > 0 && size_bytes > room_bytes);
        if (!is_past || i + 1 == survey.segments->len)
            return size_bytes;
        if (unlinkat(folder_fd, segment->name, 0) < 0 && errno != ENOENT)
            return -1;
    }
    return 0;
}

static bool is_mergeable(const Segment *segment, const Tier *tier)
{
    return !segment_is_empty(segment) && segment->verdict != BLOCK_NEWER &&
           segment->step_ns < tier->step_ns;
}

/* The end of the run from `first` on that lies in one period. The newest may still be written. */
static guint find_run(const Survey *survey, guint first, const Tier *tier,
                      const Retention *retention)
{
    int64_t period_ns = MIN(tier->period_ns, part_of(retention->age_ns, 4));
    int64_t period = 0, size_bytes = 0;
    guint end = first;
    for (; end + 1 < survey->segments->len; end++) {
        const Segment *segment = segment_at(survey, end);
        if (!is_mergeable(segment, tier) || size_bytes >= part_of(retention->size_bytes, 8))
            break;
        int64_t own = step_number(segment->start_ns / 2 + segment->end_ns / 2, period_ns);
        if (end > first && own != period)
            break;
        period = own;
        size_bytes += segment->size_bytes;
    }
    return end;
}

/* Journals are merged early rather than let them crowd out all that is older. */
static bool is_due(const Standing *standing, const Tier *tier, const Retention *retention)
{
    return standing->age_ns >= tier->age_ns ||
           (tier == tiers && standing->newer_bytes > part_of(retention->size_bytes, 4));
}

MergeResult upkeep_merge(int folder_fd, const Retention *retention, MergePause pause, void *data,
                         GPtrArray *damaged)
{
    g_auto(Descriptor) lock = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return MERGE_GIVEN_UP;
    unlinkat(folder_fd, MERGE_DRAFT, 0);
    g_auto(Survey) survey = {0};
    if (!survey_take(&survey, folder_fd, retention))
        return MERGE_FAILED;
    for (const Tier *tier = tiers; tier < tiers + G_N_ELEMENTS(tiers); tier++) {
        for (guint first = 0, end; first < survey.segments->len; first = MAX(end, first + 1)) {
            end = find_run(&survey, first, tier, retention);
            if (end > first && is_due(&survey.standings[end - 1], tier, retention)) {
                return merge_segments(&(MergeOrder){folder_fd, segment_at(&survey, first),
                                                    end - first, tier->step_ns, pause, data,
                                                    damaged});
            }
        }
    }
    return MERGE_NONE_DUE;
}
