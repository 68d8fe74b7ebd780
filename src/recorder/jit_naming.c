#include "recorder/jit_naming.h"

#include <sys/stat.h>

#include "base/descriptor.h"
#include "elf/target_file.h"
#include "symbols/client.h"

struct JitNaming {
    StoreWriter *writer;
    const Binary *binary;
    GArray *unnamed;
    int fd;             /* the map as last opened, which a JIT may delete as it exits */
    struct stat status; /* as last read */
    uint32_t key;
};

JitNaming *jit_naming_new(StoreWriter *writer, const Binary *binary)
{
    JitNaming *naming = g_new(JitNaming, 1);
    *naming = (JitNaming){writer, binary, g_array_new(FALSE, FALSE, sizeof(SymbolQuery)), .fd = -1};
    return naming;
}

void jit_naming_free(JitNaming *naming)
{
    g_array_unref(naming->unnamed);
    descriptor_clear(&naming->fd);
    g_free(naming);
}

/* Returns whether the map has changed. */
static bool reopen_map(JitNaming *naming)
{
    const Binary *binary = naming->binary;
    int fd = binary->root ? target_file_open(binary->root->fd, binary->path) : -1;
    if (fd >= 0) {
        descriptor_clear(&naming->fd);
        naming->fd = fd;
    }
    struct stat before = naming->status;
    if (naming->fd < 0 || fstat(naming->fd, &naming->status) < 0)
        return false;
    bool is_other = !naming->key || naming->status.st_ino != before.st_ino;
    if (is_other)
        naming->key = symbols_new_key();
    return is_other || naming->status.st_size != before.st_size;
}

static void receive(const SymbolQuery *query, const FrameNaming *found, void *data)
{
    JitNaming *naming = data;
    if (found->level == NAMING_NONE)
        g_array_append_vals(naming->unnamed, query, 1);
    else
        store_writer_name_frame(naming->writer, query->frame_id, found);
}

bool jit_naming_add(JitNaming *naming, Worker *worker, GArray *queries, GError **error)
{
    if (!queries->len && !naming->unnamed->len)
        return true;
    if (reopen_map(naming)) {
        g_array_append_vals(queries, naming->unnamed->data, naming->unnamed->len);
        g_array_set_size(naming->unnamed, 0);
    }
    if (naming->fd < 0) {
        g_array_append_vals(naming->unnamed, queries->data, queries->len);
        return true;
    }
    SymbolRequest request = {REQUEST_NAME_JIT, naming->key, .fds = {naming->fd, -1, -1}};
    return symbols_name(worker, &request, queries, receive, naming, error);
}
