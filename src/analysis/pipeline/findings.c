/* Words the verdicts, with their evidence and a next step. */
#include "analysis/pipeline/pipeline.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_VERDICTS 8
#define MAX_OF_A_KIND 4
#define BUSY_THREAD_SHARE 0.1
#define WORKERS_SHARE 0.25
#define BUSY_CORE_SHARE 0.8

static void describe_rate(GString *text, const Pipelines *pipelines, const Verdict *verdict)
{
    const Crossing *slowest = verdict->slowest;
    g_string_append(text, verdict->pipeline ? verdict->pipeline->name : "The pipeline");
    if (!slowest) {
        g_string_append(text, " passed too few buffers to have a rate.");
        return;
    }
    if (pipelines->streams->len > pipelines->verdicts->len && slowest->stream)
        g_string_append_printf(text, ", in its slowest stream (%s),", slowest->stream->name);
    double fps = rate_fps(&slowest->rate);
    if (!slowest->nominal_fps)
        g_string_append_printf(
            text, " passes %.1f buffers a second; give --fps to say what it should.", fps);
    else if (slowest->is_behind)
        g_string_append_printf(text, " runs at %.1f fps instead of %.4g.", fps,
                               slowest->nominal_fps);
    else
        g_string_append_printf(text, " runs at %.1f fps, and needs %.4g.", fps,
                               slowest->nominal_fps);
}

static void describe_time(GString *text, const Verdict *verdict)
{
    const ElementFigures *figures = verdict->bottleneck;
    bool is_async = figures->manner == WORKS_ASYNCHRONOUSLY;
    const Times *times = is_async ? &figures->work : &figures->own;
    g_string_append_printf(text, " %s %s a buffer (p95 %s)",
                           is_async ? "It is asynchronous, and needs" : "It takes",
                           units_duration(times->mean_ns).text, units_duration(times->p95_ns).text);
    if (verdict->slowest && verdict->slowest->nominal_fps && !verdict->is_in_side_branch)
        g_string_append_printf(text, " against a frame interval of %s",
                               units_duration(whole(1e9 / verdict->slowest->nominal_fps)).text);
    double cpu_share = is_async ? figures->work_cpu_share : element_cpu_share(figures);
    if (cpu_share != UNKNOWN)
        g_string_append_printf(text, ", about %.0f%% of that on a CPU", 100 * cpu_share);
    if (verdict->stage && verdict->stage->busy_share != UNKNOWN)
        g_string_append_printf(text, "; its thread (%s) is busy %.0f%% of the time",
                               verdict->stage->thread->name, 100 * verdict->stage->busy_share);
    g_string_append_c(text, '.');
}

static void describe_queues(GString *text, const Verdict *verdict)
{
    if (verdict->full_queue)
        g_string_append_printf(text, " Ahead of it, %s is full %.0f%% of the time.",
                               element_label(verdict->full_queue),
                               100 * queue_full_share(verdict->full_queue));
    if (verdict->empty_queue)
        g_string_append_printf(text, " Behind it, %s is empty %.0f%% of the time.",
                               element_label(verdict->empty_queue),
                               100 * queue_empty_share(verdict->empty_queue));
}

/* A queue gives what follows it a thread. That helps only elements that fit a frame one by one. */
static bool could_be_split(const Verdict *verdict)
{
    const ElementFigures *figures = verdict->bottleneck;
    double own_ns = figures->calls_ns + figures->work_ns;
    return verdict->stage && verdict->slowest && verdict->slowest->is_behind &&
           own_ns < 0.9 * verdict->stage->busy_ns &&
           own_ns / verdict->stage->busy_ns <
               rate_fps(&verdict->slowest->rate) / verdict->slowest->nominal_fps;
}

/* A thread is named after the one that started it, so a library's workers can be told. */
static double workers_cpu_share(const Pipelines *pipelines, const ThreadFigures *stage)
{
    double cpu_ns = 0;
    for (guint i = 0; stage && i < pipelines->threads->len; i++) {
        const ThreadFigures *other = pipelines->threads->pdata[i];
        if (!other->driver && other->thread->process_id == stage->thread->process_id &&
            g_str_equal(other->thread->name, stage->thread->name))
            cpu_ns += other->cpu_ns;
    }
    return stage && stage->last_ns > stage->first_ns
               ? cpu_ns / (double)(stage->last_ns - stage->first_ns)
               : 0;
}

static void advise(GString *text, const Pipelines *pipelines, const Verdict *verdict)
{
    const ElementFigures *figures = verdict->bottleneck;
    double cpu_share = figures->manner == WORKS_ASYNCHRONOUSLY ? figures->work_cpu_share
                                                               : element_cpu_share(figures);
    g_autofree char *word = text_shell_words((const char *[]){element_label(figures), NULL});
    double workers_share = workers_cpu_share(pipelines, verdict->stage);
    if (could_be_split(verdict))
        g_string_append(text, " Alone it would keep up, but it shares that thread with other "
                              "elements: give it its own, with a queue on each side.");
    else if (workers_share >= WORKERS_SHARE)
        g_string_append_printf(text,
                               " Worker threads that were started from there use %.0f%% of a core "
                               "more. Give it less to do, or more cores.",
                               100 * workers_share);
    else if (cpu_share != UNKNOWN && cpu_share < 0.5)
        g_string_append_printf(
            text,
            " It mostly waits, for threads of its own, a device, a lock or a CPU. On a recording "
            "made with --off-cpu, 'sonde report --type off-cpu --element %s' says which.",
            word);
    else
        g_string_append_printf(text,
                               " Give it less to do, or see where its time goes: 'sonde export "
                               "--element %s -o flame.svg'.",
                               word);
}

static const char *describe_verdict(GString *text, const Pipelines *pipelines,
                                    const Verdict *verdict)
{
    const ElementFigures *figures = verdict->bottleneck;
    if (verdict->kind == VERDICT_KEEPS_UP) {
        g_string_append(text, " No element holds it back.");
        return "pipeline-keeps-up";
    }
    if (verdict->kind == VERDICT_UNEXPLAINED) {
        g_string_append(
            text, verdict->waiting_sink && !verdict->is_live
                      ? " No element holds it back: its timestamps are further apart than that."
                      : " No thread of the recorded elements is always busy. See on which link the "
                        "rate falls: an element there drops frames.");
        return "pipeline-behind";
    }
    if (verdict->kind == VERDICT_STARVED) {
        g_string_append_printf(text,
                               " Its source %s is starved: it waits %s for each buffer, and "
                               "nothing downstream holds it up.",
                               element_label(figures), units_duration(figures->own.mean_ns).text);
        describe_queues(text, verdict);
        g_string_append(text,
                        " Look at the camera, the network, the disk or the code that feeds it.");
        return "starved-source";
    }
    const char *lead = verdict->kind == VERDICT_FLAT_OUT
                           ? "Nothing paces it, so it goes as fast as it can, and its limit is"
                       : verdict->kind == VERDICT_UNEVEN ? "Some frames take too long in"
                       : verdict->is_in_side_branch
                           ? "But a branch without a frame rate never rests, and its limit is"
                           : "The bottleneck is";
    g_string_append_printf(text, " %s %s (%s).", lead, element_label(figures),
                           figures->element->factory);
    describe_time(text, verdict);
    describe_queues(text, verdict);
    advise(text, pipelines, verdict);
    return verdict->kind == VERDICT_UNEVEN ? "slow-frames" : "bottleneck";
}

static void add_verdict(GArray *findings, const Pipelines *pipelines, const Verdict *verdict)
{
    g_autoptr(GString) text = g_string_new(NULL);
    describe_rate(text, pipelines, verdict);
    const char *kind = describe_verdict(text, pipelines, verdict);
    findings_add(findings, kind, "%s", text->str);
    const ElementFigures *sink = verdict->waiting_sink;
    if (sink && sink != verdict->bottleneck) {
        findings_add(findings, "clock-wait",
                     "%s waits %s a buffer for the clock, as sync=true asks. That is no "
                     "bottleneck, and is not in its own time.",
                     element_label(sink),
                     units_duration(whole(sink->clock_wait_ns / (double)sink->calls.count)).text);
    }
}

static void check_elements(GArray *findings, const Pipelines *pipelines)
{
    int leaks = 0, stalls = 0;
    for (guint i = 0; i < pipelines->filter->recording->elements->len; i++) {
        const ElementFigures *figures = &pipelines->all_elements[i];
        if (!filter_has_element(pipelines->filter, figures->element))
            continue;
        if (figures->levels.dropped && leaks++ < MAX_OF_A_KIND) {
            findings_add(findings, "dropped-buffers",
                         "The leaky queue %s dropped %s of %s buffers, because what follows it is "
                         "slower than what feeds it.",
                         element_label(figures), units_count(figures->levels.dropped).text,
                         units_count(figures->calls.count).text);
        }
        if (element_is_stuck(figures) && stalls++ < MAX_OF_A_KIND) {
            findings_add(findings, "stuck-element",
                         "%s had been inside one call for %s when the recording or the program "
                         "ended. A recording made with --off-cpu shows what it waits for.",
                         element_label(figures), units_duration(figures->unfinished_ns).text);
        }
    }
}

static bool is_sharing(const ThreadFigures *thread, const ThreadFigures *first, int32_t cpu)
{
    if (thread->home_cpu != cpu || thread->cpu_share < BUSY_THREAD_SHARE)
        return false;
    int64_t together_ns =
        first ? MIN(thread->last_ns, first->last_ns) - MAX(thread->first_ns, first->first_ns) : 0;
    return !first || 2 * together_ns >= first->last_ns - first->first_ns;
}

static void check_core(GArray *findings, const Pipelines *pipelines, const CoreFigures *core)
{
    g_autoptr(GString) names = g_string_new(NULL);
    const ThreadFigures *first = NULL;
    int count = 0;
    double share = 0;
    for (guint i = 0; i < pipelines->threads->len; i++) {
        const ThreadFigures *thread = pipelines->threads->pdata[i];
        if (!is_sharing(thread, first, core->cpu))
            continue;
        first = first ? first : thread;
        share += thread->cpu_share;
        g_string_append_printf(names, "%s%s (%.0f%%)", count++ ? ", " : "", thread->thread->name,
                               100 * thread->cpu_share);
    }
    if (count > 1 && MAX(share, core->busy_share) >= BUSY_CORE_SHARE) {
        findings_add(findings, "shared-core",
                     "%d busy threads stay on CPU %d and take turns there: %s. Their elements' "
                     "times include that waiting. Check the affinity (taskset, cpuset) and let "
                     "them use other cores.",
                     count, core->cpu, names->str);
    }
}

/* A log has no threads, caps or links, and a verdict needs them. */
static void add_slowest_logged(GArray *findings, const Pipelines *pipelines)
{
    const ElementFigures *slowest = NULL;
    for (guint i = 0; i < pipelines->elements->len; i++) {
        const ElementFigures *figures = pipelines->elements->pdata[i];
        if (figures->own.count && (!slowest || figures->own.mean_ns > slowest->own.mean_ns))
            slowest = figures;
    }
    if (slowest) {
        findings_add(findings, "slowest-element",
                     "Of the elements that the log times, %s takes longest: %s a buffer. A log "
                     "cannot show whether that limits the pipeline; 'sonde record --gst' can.",
                     element_label(slowest), units_duration(slowest->own.mean_ns).text);
    }
}

void findings_add_pipelines(GArray *findings, const Pipelines *pipelines)
{
    if (recording_is_imported(pipelines->filter->recording)) {
        const LinkFigures *dry = pipelines_find_dry_link(pipelines);
        if (dry) {
            findings_add(findings, "no-output",
                         "No buffer left %s, so the rates are only those of the way there.",
                         element_label(dry->from));
        }
        add_slowest_logged(findings, pipelines);
        return;
    }
    for (guint i = 0; i < MIN(pipelines->verdicts->len, MAX_VERDICTS); i++)
        add_verdict(findings, pipelines, &g_array_index(pipelines->verdicts, Verdict, i));
    if (pipelines_deliver_nothing(pipelines)) {
        findings_add(findings, "no-output",
                     "No buffer reached a sink, so the rates are only those of the way there. The "
                     "last element with buffers drops or holds them all.");
    }
    check_elements(findings, pipelines);
    for (guint i = 0; pipelines->cores->len > 1 && i < pipelines->cores->len; i++)
        check_core(findings, pipelines, &g_array_index(pipelines->cores, CoreFigures, i));
}
