#include "capture/bpf/stack_reader.h"

#include "base/error.h"
#include "unwind/arch.h"

_Static_assert(BPF_PIECE_BYTES == STACK_COPY_PIECE_BYTES, "a piece is a bit of StackCopy.holes");

typedef struct {
    uint64_t address;
    uint64_t present; /* a bit for each piece */
    GByteArray *bytes;
} Pieces;

/* An unfinished stack whose last record has yet to come. */
typedef struct {
    uint64_t time_ns;
    UnwindState state;
    Pieces stack;
    Pieces own_stack;
} Partial;

struct BpfStackReader {
    struct ring_buffer *ring;
    BpfRecordHandlers handlers;
    GHashTable *partials; /* by partial_key() */
};

static void *partial_key(const BpfRecordHeader *header)
{
    return GUINT_TO_POINTER(header->cpu * BPF_SLOT_COUNT + header->slot);
}

static void free_partial(void *partial)
{
    g_byte_array_unref(((Partial *)partial)->stack.bytes);
    g_byte_array_unref(((Partial *)partial)->own_stack.bytes);
    g_free(partial);
}

static void read_state(BpfStackReader *reader, const BpfRecordHeader *header, Cursor *body)
{
    Partial *partial = g_new0(Partial, 1);
    partial->time_ns = header->time_ns;
    cursor_copy(body, &partial->state, sizeof partial->state);
    uint64_t stack_pointer = partial->state.registers[ARCH_STACK_POINTER];
    partial->stack =
        (Pieces){stack_pointer - stack_pointer % BPF_PIECE_BYTES, 0, g_byte_array_new()};
    partial->own_stack = (Pieces){cursor_u64(body), 0, g_byte_array_new()};
    if (!reader->handlers.keeps_copy(reader->handlers.data, header->slot))
        partial->stack.address = partial->own_stack.address = 0;
    g_hash_table_insert(reader->partials, partial_key(header), partial);
}

/* An alternate stack may lie within or beside the thread's own, so a piece may belong to both. */
static void read_piece(Pieces *pieces, Cursor body)
{
    uint64_t index = (cursor_u64(&body) - pieces->address) / BPF_PIECE_BYTES;
    if (!pieces->address || index >= BPF_MAX_PIECES)
        return;
    g_byte_array_set_size(pieces->bytes, MAX(pieces->bytes->len, (index + 1) * BPF_PIECE_BYTES));
    cursor_copy(&body, pieces->bytes->data + index * BPF_PIECE_BYTES, BPF_PIECE_BYTES);
    pieces->present |= UINT64_C(1) << index;
}

static StackCopy copy_pieces(const Pieces *pieces, uint8_t *storage)
{
    if (pieces->bytes->len)
        memcpy(storage, pieces->bytes->data, pieces->bytes->len);
    return (StackCopy){pieces->address, storage, pieces->bytes->len, ~pieces->present, NULL};
}

static void read_stack(BpfStackReader *reader, const Partial *partial, Cursor record)
{
    BpfStackRecord head;
    cursor_copy(&record, &head, sizeof head);
    size_t frame_bytes = head.kernel_count * sizeof(uint64_t) + head.user_count * sizeof(BpfFrame);
    size_t copy_bytes = partial ? partial->stack.bytes->len + partial->own_stack.bytes->len : 0;
    size_t size = sizeof(BpfStackEvent) + frame_bytes + copy_bytes;

    BpfStackEvent *event = g_malloc(size);
    *event = (BpfStackEvent){
        .event = {.time_ns = (int64_t)head.header.time_ns, .size_bytes = size},
        .record = head,
        .kernel_addresses = event->storage,
        .frames = (const BpfFrame *)(event->storage + head.kernel_count),
        .has_state = partial != NULL,
    };
    cursor_copy(&record, event->storage, frame_bytes);
    if (partial) {
        uint8_t *bytes = (uint8_t *)event->storage + frame_bytes;
        event->state = partial->state;
        event->copy = copy_pieces(&partial->stack, bytes);
        event->own_stack = copy_pieces(&partial->own_stack, bytes + event->copy.size);
        event->copy.other = &event->own_stack;
    }
    reader->handlers.stack(reader->handlers.data, event);
}

static int read_record(void *data, void *bytes, size_t size)
{
    BpfStackReader *reader = data;
    Cursor body = cursor_over(bytes, size);
    BpfRecordHeader header;
    cursor_copy(&body, &header, sizeof header);
    if (header.type == BPF_RECORD_OWN) {
        reader->handlers.other(reader->handlers.data, header.slot, cursor_over(bytes, size));
        return 0;
    }
    Partial *partial = g_hash_table_lookup(reader->partials, partial_key(&header));
    if (partial && partial->time_ns != header.time_ns)
        partial = NULL;

    if (header.type == BPF_RECORD_STATE) {
        read_state(reader, &header, &body);
    } else if (header.type == BPF_RECORD_PIECE && partial) {
        read_piece(&partial->stack, body);
        read_piece(&partial->own_stack, body);
    } else if (header.type == BPF_RECORD_STACK) {
        read_stack(reader, partial, cursor_over(bytes, size));
        if (partial)
            g_hash_table_remove(reader->partials, partial_key(&header));
    }
    return 0;
}

BpfStackReader *bpf_stack_reader_new(const BpfPrograms *programs, const BpfRecordHandlers *handlers,
                                     GError **error)
{
    g_autofree BpfStackReader *reader = g_new(BpfStackReader, 1);
    reader->ring = ring_buffer__new(bpf_map__fd(programs->maps.ring), read_record, reader, NULL);
    if (!reader->ring) {
        error_set_errno(error, "cannot map the BPF ring");
        return NULL;
    }
    reader->handlers = *handlers;
    reader->partials = g_hash_table_new_full(NULL, NULL, NULL, free_partial);
    return g_steal_pointer(&reader);
}

void bpf_stack_reader_free(BpfStackReader *reader)
{
    ring_buffer__free(reader->ring);
    g_hash_table_unref(reader->partials);
    g_free(reader);
}

void bpf_stack_reader_drain(BpfStackReader *reader)
{
    ring_buffer__consume(reader->ring);
}
