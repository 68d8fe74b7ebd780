/* A process's use of GPUs, from the fdinfo of its DRM files (the kernel's drm-usage-stats). */
#include "capture/system/gpu_use.h"

#define MAX_FDS 64

/* One client's use of one engine, in nanoseconds or in the GPU's cycles. */
typedef struct {
    uint64_t busy;
    uint64_t clock;
    int64_t read_ns;
} Engine;

typedef struct {
    Round *round;
    GHashTable *engines;
    GHashTable *loads; /* by card and engine, the per mille of the process's clients so far */
    const char *text;  /* the fdinfo, whole */
    const char *card;
    uint64_t id;
} Client;

GHashTable *drm_engines_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static bool find_field(const Client *client, const char *prefix, const char *name, uint64_t *number)
{
    g_autofree char *key = g_strconcat(prefix, name, ":", NULL);
    return scan_field(client->text, key, number);
}

/* A process's load is that of its busiest engine. */
static void read_engine(const Client *client, const char *name, Engine now, GpuUse *use)
{
    g_autofree char *key =
        g_strdup_printf("%s %" G_GUINT64_FORMAT " %s", client->card, client->id, name);
    Engine *last = g_hash_table_lookup(client->engines, key);
    if (!last) {
        last = g_new0(Engine, 1);
        g_hash_table_insert(client->engines, g_steal_pointer(&key), last);
    }
    now.busy = MAX(now.busy, last->busy); /* it may step back for a while */
    if (last->read_ns == client->round->start_ns && now.clock > last->clock) {
        uint64_t capacity = 1;
        find_field(client, "drm-engine-capacity-", name, &capacity);
        double share = (double)(now.busy - last->busy) / (double)(now.clock - last->clock) /
                       (double)MAX(capacity, 1);
        char *engine = g_strconcat(client->card, " ", name, NULL);
        int load = GPOINTER_TO_INT(g_hash_table_lookup(client->loads, engine)) +
                   (int)(1000 * MIN(share, 1) + 0.5);
        g_hash_table_insert(client->loads, engine, GINT_TO_POINTER(load));
        use->load_per_mille = MAX(use->load_per_mille, MIN(load, 1000));
    }
    *last = now;
}

static bool skip_prefix(char **key, const char *prefix)
{
    bool has_it = g_str_has_prefix(*key, prefix);
    *key += has_it ? strlen(prefix) : 0;
    return has_it;
}

/* Only a GPU's own memory counts, where it has any. "drm-memory-" is AMD's older name. */
static void read_fields(const Client *client, GpuUse *use)
{
    int64_t own_bytes = GPU_UNREAD, system_bytes = GPU_UNREAD, now_ns = client->round->end_ns;
    const char *resident =
        strstr(client->text, "\ndrm-resident-") ? "drm-resident-" : "drm-memory-";
    g_autofree char *copy = g_strdup(client->text);
    for (char *text = copy, *line; (line = scan_line(&text));) {
        char *key = strsep(&line, ":");
        uint64_t number, cycles;
        if (!line || !scan_numbers(&line, &number, 1))
            continue;
        const char *unit = scan_word(&line);
        if (skip_prefix(&key, "drm-engine-") && g_str_equal(unit, "ns")) {
            read_engine(client, key, (Engine){number, now_ns, now_ns}, use);
        } else if (skip_prefix(&key, "drm-total-cycles-") &&
                   find_field(client, "drm-cycles-", key, &cycles)) {
            read_engine(client, key, (Engine){cycles, number, now_ns}, use);
        } else if (skip_prefix(&key, resident)) {
            bool is_own = g_str_has_prefix(key, "vram") || g_str_has_prefix(key, "local");
            int64_t *sum = is_own ? &own_bytes : &system_bytes;
            *sum = MAX(*sum, 0) + (int64_t)(number << (*unit == 'M' ? 20 : *unit == 'K' ? 10 : 0));
        }
    }
    int64_t bytes = own_bytes != GPU_UNREAD ? own_bytes : system_bytes;
    if (bytes != GPU_UNREAD)
        use->memory_bytes = MAX(use->memory_bytes, 0) + bytes;
}

/* The card at the address that the fdinfo names, or NULL. */
static const char *find_card(Round *round, const char *fdinfo)
{
    const char *address = strstr(fdinfo, "\ndrm-pdev:");
    if (!address)
        return NULL;
    address += strlen("\ndrm-pdev:");
    address += strspn(address, " \t");
    g_autofree char *line =
        g_strdup_printf("PCI_SLOT_NAME=%.*s", (int)strcspn(address, "\n"), address);
    const GPtrArray *cards = round_find(round, DRM_CARDS);
    for (guint i = 0; i < cards->len; i++) {
        const char *card = cards->pdata[i];
        const char *uevent = system_files_text(round->files, "%s/device/uevent", card);
        if (uevent && strstr(uevent, line))
            return strrchr(card, '/') + 1;
    }
    return NULL;
}

static gboolean is_closed(G_GNUC_UNUSED void *key, void *engine, void *round)
{
    return ((Engine *)engine)->read_ns != ((Round *)round)->end_ns;
}

void read_drm_clients(Round *round, int32_t pid, const GArray *fds, GHashTable *engines,
                      GArray *uses)
{
    g_autoptr(GHashTable) loads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < MIN(fds->len, MAX_FDS); i++) {
        g_autofree char *text = g_strdup(system_files_text_once(
            round->files, "proc/%d/fdinfo/%d", pid, g_array_index(fds, int32_t, i)));
        Client client = {round, engines, loads, text, text ? find_card(round, text) : NULL, 0};
        /* A duplicated descriptor is the same client. */
        if (client.card && scan_field(text, "drm-client-id:", &client.id) &&
            g_hash_table_add(seen,
                             g_strdup_printf("%s %" G_GUINT64_FORMAT, client.card, client.id)))
            read_fields(&client, gpu_use_claim(uses, pid, client.card));
    }
    g_hash_table_foreach_remove(engines, is_closed, round);
}
