#include "cli/record_status.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"

#define REFRESH_NS (500 * NS_PER_MS)
#define LINE_COLUMNS 44

struct RecordStatus {
    Recorder *recorder;
    bool shares_terminal;
    bool is_shown;
    int64_t start_ns;
    int64_t shown_ns;
};

RecordStatus *record_status_new(Recorder *recorder, bool shares_terminal)
{
    RecordStatus *status = g_new(RecordStatus, 1);
    int64_t now_ns = clock_now_ns();
    *status = (RecordStatus){recorder, shares_terminal, false, now_ns, now_ns};
    return status;
}

/* Beside a command, the text goes to the right edge and the cursor back to where it was, so that
 * the command's prompts stay and its next output covers ours. */
static void draw(RecordStatus *status, const char *text)
{
    struct winsize size = {0};
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || g_strcmp0(g_getenv("TERM"), "dumb") == 0 ||
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0)
        return;
    int columns = size.ws_col ? size.ws_col : 80;
    int width = MIN(LINE_COLUMNS, columns - 1);
    if (status->shares_terminal)
        fprintf(stderr, "\0337\033[%dG%*.*s\0338", columns - width, width, width, text);
    else
        fprintf(stderr, "\r\033[K%.*s", width, text);
    status->is_shown = *text;
}

static void erase(RecordStatus *status)
{
    if (status->is_shown)
        draw(status, "");
}

static void print_warnings(RecordStatus *status)
{
    for (const char *warning; (warning = recorder_next_warning(status->recorder));) {
        erase(status);
        command_say("warning: %s", warning);
    }
    Flight *flight = recorder_flight(status->recorder);
    for (char *notice; flight && (notice = flight_next_notice(flight)); g_free(notice)) {
        erase(status);
        command_say("%s", notice);
    }
}

void record_status_introduce(RecordStatus *status, const Target *target, bool explains_backend,
                             bool runs_until_interrupted)
{
    const char *reason;
    const char *backend = recorder_backend(status->recorder, &reason);
    if (backend && explains_backend)
        command_say("using the %s back end: %s", backend, reason);
    print_warnings(status);
    if (runs_until_interrupted) {
        g_autofree char *what = target_describe(target);
        command_say("recording %s; Ctrl-C ends it", what);
    }
}

void record_status_update(RecordStatus *status)
{
    print_warnings(status);
    int64_t now_ns = clock_now_ns();
    if (now_ns - status->shown_ns < REFRESH_NS)
        return;
    status->shown_ns = now_ns;
    StoreTotals totals = recorder_totals(status->recorder);
    totals.samples += totals.events;
    bool shows_spans = totals.spans > totals.samples;
    g_autofree char *text = g_strdup_printf(
        "[sonde: %s, %s %s, %s lost]", units_duration(now_ns - status->start_ns).text,
        units_count(shows_spans ? totals.spans : totals.samples).text,
        shows_spans ? "spans" : "samples", units_count(totals.lost).text);
    draw(status, text);
}

void record_status_naming(RecordStatus *status)
{
    draw(status, "[sonde: naming frames; Ctrl-C skips that]");
}

void record_status_clear(RecordStatus *status)
{
    erase(status);
    print_warnings(status);
}

void record_status_summarise(const RecordStatus *status, const char *path)
{
    StoreTotals totals = recorder_totals(status->recorder);
    g_autoptr(GString) text = g_string_new(NULL);
    if (totals.samples || !(totals.allocations || totals.spans || totals.waits || totals.events)) {
        g_string_printf(text, "%s sample%s", units_count(totals.samples).text,
                        totals.samples == 1 ? "" : "s");
    }
    if (totals.truncated)
        g_string_append_printf(text, ", %s truncated", units_count(totals.truncated).text);
    if (totals.waits) {
        g_string_append_printf(text, "%s%s wait%s", text->len ? ", " : "",
                               units_count(totals.waits).text, totals.waits == 1 ? "" : "s");
    }
    if (totals.events) {
        g_string_append_printf(text, "%s%s sample%s of events", text->len ? ", " : "",
                               units_count(totals.events).text, totals.events == 1 ? "" : "s");
    }
    if (totals.spans) {
        g_string_append_printf(text, "%s%s span%s", text->len ? ", " : "",
                               units_count(totals.spans).text, totals.spans == 1 ? "" : "s");
    }
    if (totals.allocations) {
        g_string_append_printf(text, "%s%s allocation%s", text->len ? ", " : "",
                               units_count(totals.allocations).text,
                               totals.allocations == 1 ? "" : "s");
    }
    if (totals.lost)
        g_string_append_printf(text, ", %s records lost", units_count(totals.lost).text);
    bool is_default = g_str_equal(path, DEFAULT_RECORDING);
    g_autofree char *word = text_shell_words((const char *[]){path, NULL});
    command_say("wrote %s (%s; %s). Next: sonde report%s%s", path, text->str,
                units_size(totals.size_bytes).text, is_default ? "" : " ", is_default ? "" : word);
}
