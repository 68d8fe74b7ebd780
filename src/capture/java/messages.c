#include "capture/java/messages.h"

#include "capture/channel/thread_ticket.h"
#include "wire/java_channel.h"

typedef struct {
    RingReader ring;
    bool is_closed;
    int32_t tid;
    char name[TASK_NAME_SIZE];
    RingRecord head; /* of the message being read; its type is RECORD_DAMAGE if there is none */
    GArray *words;
} Writer;

struct JavaMessages {
    Channel *channel;
    int32_t pid;
    GPtrArray *writers;
    uint64_t watched_rings[CHANNEL_RINGS / 64];
};

static void free_writer(void *writer)
{
    g_array_unref(((Writer *)writer)->words);
    g_free(writer);
}

JavaMessages *java_messages_new(Channel *channel, int32_t pid)
{
    JavaMessages *messages = g_new(JavaMessages, 1);
    *messages =
        (JavaMessages){channel, pid, .writers = g_ptr_array_new_with_free_func(free_writer)};
    return messages;
}

void java_messages_free(JavaMessages *messages)
{
    g_ptr_array_unref(messages->writers);
    g_free(messages);
}

static void add_writer(JavaMessages *messages, uint32_t index)
{
    Channel *channel = messages->channel;
    const Ring *ring = &channel->rings[index];
    if (shared_acquire(ring->state) == RING_UNUSED)
        return;
    Writer *writer = g_new(Writer, 1);
    *writer = (Writer){.ring = ring_reader_over(channel, index),
                       .tid = ring_thread_id(messages->pid, &channel->header, ring),
                       .words = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    memcpy(writer->name, ring->thread_name, TASK_NAME_SIZE - 1);
    g_ptr_array_add(messages->writers, writer);
    messages->watched_rings[index / 64] |= UINT64_C(1) << index % 64;
}

void java_messages_watch(JavaMessages *messages)
{
    for (uint32_t word = 0; word < CHANNEL_RINGS / 64; word++) {
        for (uint64_t fresh =
                 shared_load(messages->channel->rings_taken[word]) & ~messages->watched_rings[word];
             fresh; fresh &= fresh - 1)
            add_writer(messages, word * 64 + __builtin_ctzll(fresh));
    }
    for (guint i = 0; i < messages->writers->len; i++) {
        Writer *writer = messages->writers->pdata[i];
        writer->is_closed = shared_acquire(ring_reader_ring(&writer->ring)->state) == RING_CLOSED;
    }
}

/* True if the record completes a message. Any but the next part abandons the one being read. */
static bool add_record(Writer *writer, const RingRecord *record)
{
    if (record->type != JAVA_RECORD_MORE) {
        bool is_head = record->type > JAVA_RECORD_MORE && record->subject <= JAVA_MAX_MESSAGE_WORDS;
        writer->head = is_head ? *record : (RingRecord){.type = RECORD_DAMAGE};
        g_array_set_size(writer->words, 0);
        return false;
    }
    if (writer->head.type == RECORD_DAMAGE)
        return false;
    for (unsigned i = 0; i < record->extra_count; i++)
        g_array_append_val(writer->words, (uint64_t){ring_record_extra(record, i)});
    return writer->words->len >= writer->head.subject;
}

static void read_writer(Writer *writer, RingPass *pass, JavaMessageVisitor visit, void *data)
{
    for (RingRecord record; ring_reader_next(&writer->ring, pass, &record);) {
        if (!add_record(writer, &record))
            continue;
        visit(data, &(JavaMessage){
                        writer->head.type, writer->head.ticks, writer->tid, writer->name,
                        cursor_over(writer->words->data, writer->head.subject * sizeof(uint64_t))});
        writer->head.type = RECORD_DAMAGE;
    }
}

void java_messages_read(JavaMessages *messages, RingPass *pass, JavaMessageVisitor visit,
                        void *data)
{
    for (guint i = messages->writers->len; i--;) {
        Writer *writer = messages->writers->pdata[i];
        read_writer(writer, pass, visit, data);
        if (!writer->is_closed || !writer->ring.is_at_end)
            continue;
        uint32_t index = writer->ring.index;
        ring_reader_release(&writer->ring);
        messages->watched_rings[index / 64] &= ~(UINT64_C(1) << index % 64);
        g_ptr_array_remove_index_fast(messages->writers, i);
    }
}
