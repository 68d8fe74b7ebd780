#include "capture/bpf/stack_reader.h"

#include "base/error.h"
#include "runtimes/runtime.h"
#include "unwind/arch.h"

_Static_assert(BPF_PIECE_BYTES == STACK_COPY_PIECE_BYTES, "a piece is a bit of StackCopy.holes");

/* Room for a copy is kept for each CPU, unless it is larger than this. */
#define MAX_KEPT_BYTES (32 << 10)

typedef struct {
    uint64_t address;
    uint64_t present; /* a bit for each piece */
    GByteArray *bytes;
} Pieces;

/* The parts of a stack whose own record has yet to come. */
typedef struct {
    uint64_t time_ns;
    GByteArray *script_frames;
    GByteArray *excerpts;
    bool has_state;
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
    g_byte_array_unref(((Partial *)partial)->script_frames);
    g_byte_array_unref(((Partial *)partial)->excerpts);
    g_free(partial);
}

static void empty_partial(Partial *partial, uint64_t time_ns)
{
    partial->time_ns = time_ns;
    partial->has_state = false;
    partial->stack = (Pieces){0, 0, g_byte_array_set_size(partial->stack.bytes, 0)};
    partial->own_stack = (Pieces){0, 0, g_byte_array_set_size(partial->own_stack.bytes, 0)};
    g_byte_array_set_size(partial->script_frames, 0);
    g_byte_array_set_size(partial->excerpts, 0);
}

static Partial *find_partial(BpfStackReader *reader, const BpfRecordHeader *header)
{
    Partial *partial = g_hash_table_lookup(reader->partials, partial_key(header));
    if (!partial) {
        partial = g_new(Partial, 1);
        *partial = (Partial){.script_frames = g_byte_array_new(),
                             .excerpts = g_byte_array_new(),
                             .stack.bytes = g_byte_array_new(),
                             .own_stack.bytes = g_byte_array_new()};
        g_hash_table_insert(reader->partials, partial_key(header), partial);
    }
    if (partial->time_ns != header->time_ns)
        empty_partial(partial, header->time_ns);
    return partial;
}

static void read_state(BpfStackReader *reader, BpfSlot slot, Partial *partial, Cursor *body)
{
    partial->has_state = true;
    cursor_copy(body, &partial->state, sizeof partial->state);
    if (!reader->handlers.keeps_copy(reader->handlers.data, slot))
        return;
    uint64_t stack_pointer = partial->state.registers[ARCH_STACK_POINTER];
    partial->stack.address = stack_pointer - stack_pointer % BPF_PIECE_BYTES;
    partial->own_stack.address = cursor_u64(body);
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

/* Copies the bytes to *storage, and moves that past them. */
static void *store(const GByteArray *bytes, uint8_t **storage)
{
    if (bytes->len)
        memcpy(*storage, bytes->data, bytes->len);
    *storage += bytes->len;
    return *storage - bytes->len;
}

static StackCopy copy_pieces(const Pieces *pieces, uint8_t **storage)
{
    return (StackCopy){pieces->address, store(pieces->bytes, storage), pieces->bytes->len,
                       ~pieces->present, NULL};
}

static ScriptTrace copy_script(const Partial *partial, ScriptOutcome outcome, uint8_t **storage)
{
    ScriptTrace trace = {.outcome = outcome,
                         .excerpt_count = partial->excerpts->len / sizeof(ScriptExcerpt)};
    trace.frames = store(partial->script_frames, storage);
    trace.excerpts = store(partial->excerpts, storage);
    /* The ring was full, and there is no telling which batch is missing. */
    if (partial->script_frames->len != outcome.frame_count * sizeof(ScriptFrame))
        trace.outcome = (ScriptOutcome){outcome.generation, 0, SCRIPT_BROKEN};
    else if (outcome.end == SCRIPT_CYCLIC)
        trace.outcome =
            (ScriptOutcome){outcome.generation,
                            runtime_cut_cycle(trace.frames, outcome.frame_count), SCRIPT_BROKEN};
    return trace;
}

static void read_stack(BpfStackReader *reader, const Partial *partial, Cursor record)
{
    BpfStackRecord head;
    cursor_copy(&record, &head, sizeof head);
    size_t frame_bytes = head.kernel_count * sizeof(uint64_t) + head.user_count * sizeof(BpfFrame);
    size_t size = sizeof(BpfStackEvent) + frame_bytes + partial->script_frames->len +
                  partial->excerpts->len + partial->stack.bytes->len +
                  partial->own_stack.bytes->len;

    BpfStackEvent *event = g_malloc(size);
    *event = (BpfStackEvent){
        .event = {.time_ns = (int64_t)head.header.time_ns, .size_bytes = size},
        .record = head,
        .kernel_addresses = event->storage,
        .frames = (const BpfFrame *)(event->storage + head.kernel_count),
        .has_state = partial->has_state,
    };
    cursor_copy(&record, event->storage, frame_bytes);
    uint8_t *storage = (uint8_t *)event->storage + frame_bytes;
    event->script = copy_script(partial, head.script, &storage);
    if (partial->has_state) {
        event->state = partial->state;
        event->copy = copy_pieces(&partial->stack, &storage);
        event->own_stack = copy_pieces(&partial->own_stack, &storage);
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
    Partial *partial = find_partial(reader, &header);
    if (header.type == BPF_RECORD_STATE) {
        read_state(reader, header.slot, partial, &body);
    } else if (header.type == BPF_RECORD_PIECE) {
        read_piece(&partial->stack, body);
        read_piece(&partial->own_stack, body);
    } else if (header.type == BPF_RECORD_STACK) {
        read_stack(reader, partial, cursor_over(bytes, size));
        if (partial->stack.bytes->len + partial->own_stack.bytes->len > MAX_KEPT_BYTES)
            g_hash_table_remove(reader->partials, partial_key(&header));
        else
            empty_partial(partial, 0);
    } else {
        g_byte_array_append(header.type == BPF_RECORD_SCRIPT ? partial->script_frames
                                                             : partial->excerpts,
                            body.data + body.position, cursor_remaining(&body));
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
