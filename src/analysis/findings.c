#include "analysis/findings.h"

#include "base/units.h"
#include "store/labels.h"

/* With 100 samples, a share of a half is known to within ten points at 95% confidence. */
#define FEW_SAMPLES 100
#define TRUNCATED_PERCENT 2
#define UNNAMED_PERCENT 10
#define KERNEL_PERCENT 50

void findings_add(GArray *findings, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Finding finding = {kind, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    g_array_append_val(findings, finding);
}

static void clear_finding(void *finding)
{
    g_free(((Finding *)finding)->message);
}

GArray *findings_new(void)
{
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(Finding));
    g_array_set_clear_func(findings, clear_finding);
    return findings;
}

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void check_truncation(GArray *findings, const Quality *quality)
{
    double share = percent(quality->truncated, quality->samples);
    if (share < TRUNCATED_PERCENT)
        return;
    StackEnd commonest = STACK_END_COUNT;
    for (StackEnd end = 0; end < STACK_END_COUNT; end++) {
        if (stack_end_is_truncated(end) && quality->by_end[end] > quality->by_end[commonest])
            commonest = end;
    }
    findings_add(
        findings, "truncated-stacks",
        "%.1f%% of stacks are truncated, so the totals of outer functions are too low. The "
        "commonest cause: %s.",
        share, stack_end_explanation(commonest));
}

static void check_names(GArray *findings, const Quality *quality, bool is_summed)
{
    double share = percent(quality->unnamed, quality->samples);
    if (share < UNNAMED_PERCENT)
        return;
    static const char *const remedies[] = {
        [BINARY_ELF] = "Install debug symbols or set DEBUGINFOD_URLS, then run 'sonde symbolize'.",
        [BINARY_KERNEL] = "Record as root, so that the kernel shows its symbols.",
        [BINARY_JIT] = "Have the runtime write a perf map (Node.js: --perf-basic-prof).",
        [BINARY_UNKNOWN] = "It lay outside every mapping that the recorder knew.",
        [BINARY_SCRIPT] = "The program had ended, or freed that code, before its names were read.",
    };
    const RecordedBinary *binary = quality->most_unnamed;
    findings_add(findings, "unnamed-code",
                 "%.1f%% of samples are in code without symbols, the largest part in %s. %s", share,
                 binary_short_name(binary),
                 is_summed && binary->kind == BINARY_ELF
                     ? "Install its debug symbols on that host, and restart the agent."
                     : remedies[binary->kind <= BINARY_SCRIPT ? binary->kind : BINARY_UNKNOWN]);
}

static void check_losses(GArray *findings, const Profile *profile)
{
    if (profile->lost_by_probes && profile->recording->elements->len) {
        findings_add(findings, "lost-spans",
                     "%s records were lost, so counts and rates of buffers are too low. The "
                     "recorder fell behind: leave it a core, or record without 'buffer'.",
                     units_count(profile->lost_by_probes).text);
    } else if (profile->lost_by_probes) {
        findings_add(findings, "lost-spans",
                     "%s records of probes were lost, so their counts and totals are too low. "
                     "Sample or remove the busiest probe, or lower --budget.",
                     units_count(profile->lost_by_probes).text);
    }
    if (profile->lost_by_memory) {
        findings_add(
            findings, "lost-allocations",
            "%s records of allocations, frees or their stacks were lost, so the figures of "
            "memory are not exact. Sample less often, with a larger --heap=BYTES.",
            units_count(profile->lost_by_memory).text);
    }
    int64_t lost_by_others = profile->lost - profile->lost_by_probes - profile->lost_by_memory;
    if (lost_by_others) {
        findings_add(
            findings, "lost-records",
            "%s records were lost, so busy moments are under-counted. Lower the rate with %s.",
            units_count(lost_by_others).text,
            recording_is_imported(profile->recording) ? "'perf record -F'"
            : recording_is_summed(profile->recording) ? "the agent's sampling_frequency"
            : profile->recording->events->len         ? "--filter, -c or -F"
                                                      : "-F");
    }
}

static void check_few_in_history(GArray *findings, int64_t samples)
{
    if (samples) {
        findings_add(findings, "few-samples",
                     "With fewer than %d samples, shares may be off by ten points or more. Choose "
                     "a longer time.",
                     FEW_SAMPLES);
    } else {
        findings_add(findings, "no-samples",
                     "There are no CPU samples: the processes were idle, or no rule matched them. "
                     "'sonde agent --check' shows which are matched.");
    }
}

void findings_add_profile(GArray *findings, const Profile *profile, const Quality *quality,
                          bool has_probes)
{
    bool is_cpu = profile->type == PROFILE_CPU;
    bool is_imported = recording_is_imported(profile->recording);
    bool is_summed = recording_is_summed(profile->recording);
    if (is_cpu && is_summed && quality->samples < FEW_SAMPLES) {
        check_few_in_history(findings, quality->samples);
    } else if (is_cpu && quality->samples == 0 && !has_probes && !is_imported &&
               !recording_property(profile->recording, "heap_method") &&
               !recording_property(profile->recording, "min_block_ns")) {
        findings_add(
            findings, "no-samples",
            "There are no CPU samples: the target was idle, or ended too soon. Record for longer, "
            "or raise the rate with -F.");
    } else if (is_cpu && quality->samples && quality->samples < FEW_SAMPLES) {
        findings_add(
            findings, "few-samples",
            "With fewer than %d samples, shares may be off by ten points or more. Record for "
            "longer, or raise the rate%s.",
            FEW_SAMPLES, is_imported ? "" : " with -F");
    }
    check_losses(findings, profile);
    check_truncation(findings, quality);
    check_names(findings, quality, is_summed);
    double kernel_share = percent(quality->in_kernel, quality->samples);
    if (is_cpu && quality->samples >= FEW_SAMPLES && kernel_share >= KERNEL_PERCENT) {
        findings_add(
            findings, "kernel-time",
            "%.1f%% of CPU time is in the kernel. Look in the hottest paths for the system calls "
            "and page faults that lead there.",
            kernel_share);
    }
}
