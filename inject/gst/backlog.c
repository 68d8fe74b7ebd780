#include "backlog.h"

static G_DEFINE_QUARK(sonde_backlog, backlog);

/* Nothing of the program's runs under it, and no buffer's hook takes it once all has been told. */
static GMutex lock;

static void free_message(void *data)
{
    Message *message = data;
    for (size_t i = 0; i < G_N_ELEMENTS(message->texts); i++)
        g_free((char *)message->texts[i]);
    g_free(message);
}

/* Each kind of change of state is kept, since only one of them shows that a source is live. */
static bool supersedes(const Message *new, const Message *old)
{
    return new->kind == old->kind &&g_strcmp0(new->texts[0], old->texts[0]) == 0 &&
           (new->kind != MESSAGE_STATE ||
            (new->words[1] == old->words[1] && new->words[2] == old->words[2]));
}

void backlog_keep(GstObject *element, const Message *message)
{
    Message *copy = g_new(Message, 1);
    *copy = *message;
    for (size_t i = 0; i < G_N_ELEMENTS(copy->texts); i++)
        copy->texts[i] = g_strdup(message->texts[i]);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    GPtrArray *kept = g_object_get_qdata(G_OBJECT(element), backlog_quark());
    if (!kept) {
        kept = g_ptr_array_new_with_free_func(free_message);
        g_object_set_qdata_full(G_OBJECT(element), backlog_quark(), kept,
                                (GDestroyNotify)g_ptr_array_unref);
    }
    for (guint i = kept->len; i--;) {
        if (supersedes(message, kept->pdata[i]))
            g_ptr_array_remove_index(kept, i);
    }
    g_ptr_array_add(kept, copy);
}

bool backlog_repeat(GstObject *element)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const GPtrArray *kept = g_object_get_qdata(G_OBJECT(element), backlog_quark());
    for (guint i = 0; kept && i < kept->len; i++) {
        if (!message_send(kept->pdata[i]))
            return false;
    }
    return true;
}
