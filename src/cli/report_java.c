/* How the Java agent's walks went. The counts are of the whole run, whatever the filters, so a
 * part of a history has none. */
#include "base/units.h"
#include "cli/report_section.h"
#include "model/java_walk.h"

static int64_t number(const Report *report, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    const char *text = recording_property(report->profile->recording, key);
    return text ? (uint32_t)g_ascii_strtoll(text, NULL, 10) : 0;
}

static bool has_agent(const Report *report)
{
    return report->profile->type == PROFILE_CPU &&
           !recording_is_summed(report->profile->recording) &&
           number(report, "java_", "frequency_hz");
}

static void print_java(const Report *report, const Page *page, guint row_limit G_GNUC_UNUSED)
{
    if (!has_agent(report))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t failed = 0;
    for (size_t i = 0; i < JAVA_FAILURE_COUNT; i++) {
        int64_t count = number(report, JAVA_FAILURE_PROPERTY, java_failure_names[i]);
        if (count)
            g_string_append_printf(text, "%s%s %s", failed ? ", " : " (", units_count(count).text,
                                   java_failure_names[i]);
        failed += count;
    }
    if (failed) {
        g_string_append_printf(text, "), of which Sonde's own walk mended %s",
                               units_count(number(report, "java_", "mended")).text);
    }
    page_item(page, STYLE_FAINT, "Java",
              "%s walks by the agent at %s Hz in the whole run; %s failed%s",
              units_count(number(report, "java_", "walks")).text,
              units_count(number(report, "java_", "frequency_hz")).text, units_count(failed).text,
              text->str);
    if (number(report, "java_", "attached")) {
        page_item(
            page, STYLE_FAINT, "",
            "in code compiled before the agent came, time may go to the wrong inlined method, "
            "unless the JVM has -XX:+DebugNonSafepoints");
    }
}

static void add_java(const Report *report, json_t *root)
{
    if (!has_agent(report))
        return;
    json_t *reasons = json_object();
    json_int_t failed = 0;
    for (size_t i = 0; i < JAVA_FAILURE_COUNT; i++) {
        int64_t count = number(report, JAVA_FAILURE_PROPERTY, java_failure_names[i]);
        if (count)
            json_object_set_new(reasons, java_failure_names[i], json_integer(count));
        failed += count;
    }
    json_object_set_new(root, "java",
                        json_pack("{sI sI sI so sI sb}", "frequency_hz",
                                  (json_int_t)number(report, "java_", "frequency_hz"), "walks",
                                  (json_int_t)number(report, "java_", "walks"), "failed", failed,
                                  "failed_by_reason", reasons, "mended",
                                  (json_int_t)number(report, "java_", "mended"), "attached",
                                  number(report, "java_", "attached") != 0));
}

const ReportSection section_java = {print_java, add_java};
