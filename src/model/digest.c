#include "model/digest.h"

#include <string.h>

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define CLASS_BITS 6 /* of a duration, after its leading one */

typedef struct {
    DigestFrame frame;
    uint64_t hash;
} HashedFrame;

/* Sets that own their members. Strings are interned, so the others compare them as pointers. */
struct DigestTables {
    GStringChunk *strings;
    GHashTable *tasks;
    GHashTable *frames;
    GHashTable *stacks;
    GHashTable *samples;
    GHashTable *spans;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
    return hash * FNV_PRIME;
}

static guint hash_task(const void *key)
{
    const DigestTask *task = key;
    uint64_t hash = mix(mix((uintptr_t)task->host, (uintptr_t)task->process), task->pid);
    hash = mix(mix(hash, (uintptr_t)task->container), (uintptr_t)task->command_line);
    return mix(mix(hash, (uintptr_t)task->thread), task->tid);
}

static gboolean tasks_equal(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(DigestTask)) == 0;
}

static guint hash_frame(const void *key)
{
    const DigestFrame *frame = key;
    return mix(mix((uintptr_t)frame->binary, (uintptr_t)frame->function), (uintptr_t)frame->file);
}

static gboolean frames_equal(const void *first, const void *second)
{
    const DigestFrame *a = first, *b = second;
    return a->binary == b->binary && a->function == b->function && a->file == b->file &&
           a->kind == b->kind && a->level == b->level && a->is_inlined == b->is_inlined;
}

static guint hash_stack(const void *key)
{
    return ((const DigestStack *)key)->hash;
}

static gboolean stacks_are_same(const void *first, const void *second)
{
    const DigestStack *a = first, *b = second;
    return a->end == b->end && a->frame_count == b->frame_count &&
           memcmp(a->frames, b->frames, a->frame_count * sizeof(void *)) == 0;
}

static guint hash_sample(const void *key)
{
    const DigestSample *sample = key;
    uint64_t hash = mix(mix(sample->stack->hash, (uintptr_t)sample->task), sample->time_ns);
    return mix(mix(hash, sample->type), sample->unit);
}

static gboolean samples_equal(const void *first, const void *second)
{
    const DigestSample *a = first, *b = second;
    return a->time_ns == b->time_ns && a->interval_ns == b->interval_ns && a->task == b->task &&
           a->stack == b->stack && a->type == b->type && a->unit == b->unit;
}

int32_t digest_duration_class(int64_t duration_ns)
{
    if (duration_ns < 2 << CLASS_BITS)
        return (int32_t)MAX(duration_ns, 0);
    int shift = 63 - __builtin_clzll(duration_ns) - CLASS_BITS;
    return (shift << CLASS_BITS) + (int32_t)(duration_ns >> shift);
}

/* A sum of rows of one class has its mean in that class too. */
static int32_t class_of(const DigestSpans *spans)
{
    return digest_duration_class(spans->total_ns / MAX(spans->count, 1));
}

static guint hash_spans(const void *key)
{
    const DigestSpans *spans = key;
    uint64_t hash = mix(mix((uintptr_t)spans->task, (uintptr_t)spans->name), spans->time_ns);
    return mix(hash, class_of(spans));
}

static gboolean spans_equal(const void *first, const void *second)
{
    const DigestSpans *a = first, *b = second;
    return a->time_ns == b->time_ns && a->interval_ns == b->interval_ns && a->task == b->task &&
           a->name == b->name && a->origin == b->origin && a->deadline_ns == b->deadline_ns &&
           class_of(a) == class_of(b) && digest_spans_are_late(a) == digest_spans_are_late(b);
}

Digest *digest_new(int64_t start_ns, int64_t end_ns)
{
    DigestTables *tables = g_new(DigestTables, 1);
    *tables = (DigestTables){
        .strings = g_string_chunk_new(16 << 10),
        .tasks = g_hash_table_new_full(hash_task, tasks_equal, g_free, NULL),
        .frames = g_hash_table_new_full(hash_frame, frames_equal, g_free, NULL),
        .stacks = g_hash_table_new_full(hash_stack, stacks_are_same, g_free, NULL),
        .samples = g_hash_table_new_full(hash_sample, samples_equal, g_free, NULL),
        .spans = g_hash_table_new_full(hash_spans, spans_equal, g_free, NULL),
    };
    Digest *digest = g_new(Digest, 1);
    *digest = (Digest){
        .start_ns = start_ns,
        .end_ns = end_ns,
        .stacks = g_ptr_array_new(),
        .samples = g_ptr_array_new(),
        .spans = g_ptr_array_new(),
        .readings = g_array_new(FALSE, FALSE, sizeof(DigestReading)),
        .notes = g_array_new(FALSE, FALSE, sizeof(DigestNote)),
        .tables = tables,
    };
    return digest;
}

void digest_free(Digest *digest)
{
    DigestTables *tables = digest->tables;
    g_ptr_array_unref(digest->stacks);
    g_ptr_array_unref(digest->samples);
    g_ptr_array_unref(digest->spans);
    g_array_unref(digest->readings);
    g_array_unref(digest->notes);
    g_hash_table_unref(tables->spans);
    g_hash_table_unref(tables->samples);
    g_hash_table_unref(tables->stacks);
    g_hash_table_unref(tables->frames);
    g_hash_table_unref(tables->tasks);
    g_string_chunk_free(tables->strings);
    g_free(tables);
    g_free(digest);
}

static const char *own(Digest *digest, const char *text)
{
    return g_string_chunk_insert_const(digest->tables->strings, text ? text : "");
}

static void *add_copy(GHashTable *set, const void *member, size_t size_bytes)
{
    void *copy = memcpy(g_malloc(size_bytes), member, size_bytes);
    g_hash_table_add(set, copy);
    return copy;
}

const DigestTask *digest_task(Digest *digest, const DigestTask *task)
{
    DigestTask key = {
        .host = own(digest, task->host),
        .process = own(digest, task->process),
        .container = own(digest, task->container),
        .pod = own(digest, task->pod),
        .command_line = own(digest, task->command_line),
        .thread = own(digest, task->thread),
        .pid = task->pid,
        .tid = task->tid,
    };
    return g_hash_table_lookup(digest->tables->tasks, &key)
               ?: add_copy(digest->tables->tasks, &key, sizeof key);
}

const DigestFrame *digest_frame(Digest *digest, const DigestFrame *frame)
{
    HashedFrame key = {.frame = *frame};
    key.frame.binary = own(digest, frame->binary);
    key.frame.function = own(digest, frame->function);
    key.frame.file = own(digest, frame->file);
    const DigestFrame *known = g_hash_table_lookup(digest->tables->frames, &key);
    if (known)
        return known;
    key.hash = mix_text(mix_text(FNV_BASIS, key.frame.binary), key.frame.function);
    key.hash = mix(mix(mix_text(key.hash, key.frame.file), frame->kind), frame->level);
    key.hash = mix(key.hash, frame->is_inlined);
    return add_copy(digest->tables->frames, &key, sizeof key);
}

const DigestStack *digest_stack(Digest *digest, const DigestFrame *const *frames,
                                size_t frame_count, StackEnd end)
{
    DigestStack *stack = g_malloc(sizeof *stack + frame_count * sizeof(void *));
    *stack = (DigestStack){mix(FNV_BASIS, end), end, frame_count};
    for (size_t i = 0; i < frame_count; i++) {
        stack->frames[i] = frames[i];
        stack->hash = mix(stack->hash, ((const HashedFrame *)frames[i])->hash);
    }
    const DigestStack *known = g_hash_table_lookup(digest->tables->stacks, stack);
    if (known) {
        g_free(stack);
        return known;
    }
    g_hash_table_add(digest->tables->stacks, stack);
    g_ptr_array_add(digest->stacks, stack);
    return stack;
}

void digest_add_sample(Digest *digest, const DigestSample *sample)
{
    DigestSample *sum = g_hash_table_lookup(digest->tables->samples, sample);
    if (!sum) {
        g_ptr_array_add(digest->samples, add_copy(digest->tables->samples, sample, sizeof *sample));
        return;
    }
    sum->count += sample->count;
    sum->value += sample->value;
}

void digest_add_spans(Digest *digest, const DigestSpans *spans)
{
    DigestSpans key = *spans;
    key.name = own(digest, spans->name);
    DigestSpans *sum = g_hash_table_lookup(digest->tables->spans, &key);
    if (!sum) {
        g_ptr_array_add(digest->spans, add_copy(digest->tables->spans, &key, sizeof key));
        return;
    }
    sum->count += spans->count;
    sum->total_ns += spans->total_ns;
    sum->self_ns += spans->self_ns;
    sum->max_ns = MAX(sum->max_ns, spans->max_ns);
}

void digest_add_reading(Digest *digest, const DigestReading *reading)
{
    g_array_append_vals(digest->readings, reading, 1);
}

void digest_add_note(Digest *digest, const DigestNote *note)
{
    DigestNote copy = *note;
    copy.host = own(digest, note->host);
    copy.key = own(digest, note->key);
    copy.text = own(digest, note->text);
    g_array_append_val(digest->notes, copy);
}
