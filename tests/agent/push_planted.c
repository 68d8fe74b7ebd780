/* push-planted URL START_NS: gives the Pyroscope outlet one digest, and waits until it has gone.
 * Each line of input is a sample: TYPE, HOST, SERVICE, CONTAINER, POD, VALUE and its functions,
 * innermost first, with tabs between. It prints how many digests were delivered and dropped. */
#include <stdio.h>

#include "agent/log.h"
#include "agent/outlet.h"
#include "base/clock.h"

enum {
    TYPE,
    HOST,
    SERVICE,
    CONTAINER,
    POD,
    VALUE,
    FUNCTIONS
};

static void plant(Digest *digest, const char *line, int32_t tid)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (char **function = fields + FUNCTIONS; *function; function++) {
        DigestFrame frame = {"/bin/planted", *function, .kind = BINARY_ELF, NAMING_SYMBOL};
        g_ptr_array_add(frames, (void *)digest_frame(digest, &frame));
    }
    DigestTask task = {fields[HOST], fields[SERVICE], fields[CONTAINER], fields[POD], .tid = tid};
    DigestSample sample = {digest->start_ns,
                           digest->end_ns - digest->start_ns,
                           digest_task(digest, &task),
                           digest_stack(digest, (const DigestFrame *const *)frames->pdata,
                                        frames->len, STACK_COMPLETE),
                           .count = 1,
                           .value = g_ascii_strtoll(fields[VALUE], NULL, 10)};
    while (!g_str_equal(profile_type_name(sample.type), fields[TYPE]))
        sample.type++;
    digest_add_sample(digest, &sample);
}

static void write_line(const char *line)
{
    fprintf(stderr, "%s\n", line);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    int64_t start_ns = g_ascii_strtoll(argv[2], NULL, 10);
    g_autoptr(Digest) digest = digest_new(start_ns, start_ns + 10 * NS_PER_S);
    g_autofree char *line = NULL;
    for (size_t size = 0, number = 0; getline(&line, &size, stdin) > 0; number++)
        plant(digest, g_strchomp(line), (int32_t)(number % 3));

    agent_log_to(write_line);
    g_autoptr(AgentSettings) settings = g_atomic_rc_box_new0(AgentSettings);
    settings->data_path = g_strdup(".");
    settings->pyroscope.remote = (RemoteSettings){g_strdup(argv[1]), .spool_bytes = 1 << 30};
    g_autoptr(GError) error = NULL;
    Outlet *outlet = pyroscope_outlet_new(settings, &error);
    g_assert_no_error(error);
    outlet->accept(outlet, digest);
    while (outlet->health(outlet).pending_count)
        g_usleep(10000);
    OutletHealth health = outlet->health(outlet);
    printf("%d %d\n", (int)health.delivered_count, (int)health.dropped_count);
    outlet->free(outlet);
    return 0;
}
