#include "history/block.h"

#include <zlib.h>

#include "history/columns.h"
#include "store/chunk.h"

#define MAGIC "SONDEBLK"
#define VERSION 1
#define MAX_PART_BYTES (256 << 20) /* packed or not */
#define MAX_NAMES_BYTES (1 << 30)

G_STATIC_ASSERT(sizeof(BlockHeader) == BLOCK_HEADER_BYTES);

static uint32_t checksum_header(const BlockHeader *header)
{
    const size_t start = offsetof(BlockHeader, version);
    return crc32(0, (const uint8_t *)header + start, sizeof *header - start);
}

/* Rows sort by their members in order, which puts like values together. */
static int compare_rows(const void *left, const void *right, void *column_count)
{
    const int64_t *a = left, *b = right;
    for (size_t i = 0; i < GPOINTER_TO_SIZE(column_count); i++) {
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    }
    return 0;
}

static int64_t mean_of(int64_t sum, int64_t count)
{
    return count > 0 ? sum / count : 0;
}

static void shift(int64_t *value, uint64_t amount, int sign)
{
    *value = (int64_t)((uint64_t)*value + (uint64_t)sign * amount);
}

/* Subtracts from some values what the others let one expect, or with a sign of 1 adds it again. */
static void predict(Rows *rows, int sign)
{
    uint64_t period_ns = 0;
    FOR_EACH_ROW (SampleRow, row, rows->tables[TABLE_SAMPLES]) {
        if (row->type != PROFILE_CPU)
            continue;
        int64_t before = row->value;
        shift(&row->value, period_ns * row->count, sign);
        if (sign < 0 ? row->value : before)
            period_ns = mean_of(sign < 0 ? before : row->value, row->count);
    }
    FOR_EACH_ROW (SpansRow, row, rows->tables[TABLE_SPANS]) {
        shift(&row->self_ns, row->total_ns, sign);
        shift(&row->max_ns, mean_of(row->total_ns, row->count), sign);
    }
}

static BlockPart describe_part(const GByteArray *block, guint start)
{
    return (BlockPart){block->len - start, crc32(0, block->data + start, block->len - start)};
}

static BlockPart append_names(GByteArray *block, Names *names)
{
    guint start = block->len;
    PartWriter *writer = part_writer_new(block);
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++) {
        NameTable *table = &names->tables[kind];
        if (kind == NAMES_TEXTS)
            part_write_texts(writer, names, table->stored_count);
        else
            part_write_table(writer, &name_layouts[kind], table->entries, table->stored_count);
        table->stored_count = table->entries->len;
    }
    part_writer_finish(writer);
    return describe_part(block, start);
}

static BlockPart append_rows(GByteArray *block, Rows *rows)
{
    for (RowsTable table = TABLE_SAMPLES; table < TABLE_COUNT; table++) {
        g_array_sort_with_data(rows->tables[table], compare_rows,
                               GSIZE_TO_POINTER(row_layouts[table].row_bytes / sizeof(int64_t)));
    }
    predict(rows, -1);
    guint start = block->len;
    PartWriter *writer = part_writer_new(block);
    for (RowsTable table = 0; table < TABLE_COUNT; table++)
        part_write_table(writer, &row_layouts[table], rows->tables[table], 0);
    part_writer_finish(writer);
    return describe_part(block, start);
}

GBytes *block_encode(Names *names, Rows *rows)
{
    BlockHeader header = {.version = VERSION, .start_ns = rows->start_ns, .end_ns = rows->end_ns};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    GByteArray *block = g_byte_array_set_size(g_byte_array_new(), sizeof header);
    header.names = append_names(block, names);
    header.rows = append_rows(block, rows);
    header.checksum = checksum_header(&header);
    memcpy(block->data, &header, sizeof header);
    return g_byte_array_free_to_bytes(block);
}

BlockVerdict block_read_header(const void *bytes, BlockHeader *header)
{
    if (!bytes)
        return BLOCK_DAMAGED;
    memcpy(header, bytes, sizeof *header);
    if (memcmp(header->magic, MAGIC, sizeof header->magic) != 0 ||
        header->checksum != checksum_header(header))
        return BLOCK_DAMAGED;
    if (header->version > VERSION)
        return BLOCK_NEWER;
    bool is_sound = header->version == VERSION && header->start_ns >= EARLIEST_NS &&
                    header->start_ns <= header->end_ns && header->end_ns <= LATEST_NS &&
                    header->names.size_bytes <= MAX_PART_BYTES &&
                    header->rows.size_bytes <= MAX_PART_BYTES;
    return is_sound ? BLOCK_SOUND : BLOCK_DAMAGED;
}

static GBytes *unpack(BlockPart part, const void *bytes)
{
    return bytes && crc32(0, bytes, part.size_bytes) == part.checksum
               ? chunk_decompress(bytes, part.size_bytes, MAX_PART_BYTES)
               : NULL;
}

static void find_limits(const Names *names, uint32_t limits[HOLDS_NUMBER])
{
    for (Holds kind = 0; kind < NAMES_KIND_COUNT; kind++)
        limits[kind] = names->tables[kind].entries->len;
}

bool block_decode_names(const BlockHeader *header, const void *part, Names *names)
{
    g_autoptr(GBytes) plain = unpack(header->names, part);
    if (!plain)
        return false;
    Cursor cursor = cursor_over_bytes(plain);
    bool is_sound = part_read_texts(&cursor, names);
    for (Holds kind = NAMES_TASKS; is_sound && kind < NAMES_KIND_COUNT; kind++) {
        uint32_t limits[HOLDS_NUMBER] = {0};
        find_limits(names, limits);
        is_sound =
            part_read_table(&cursor, &name_layouts[kind], limits, names->tables[kind].entries);
    }
    return is_sound && names_memory_bytes(names) <= MAX_NAMES_BYTES;
}

static bool are_sound(const Rows *rows)
{
    bool is_sound = true;
    FOR_EACH_ROW (Window, window, rows->tables[TABLE_WINDOWS])
        is_sound &= window_is_sound(*window);
    FOR_EACH_ROW (SampleRow, row, rows->tables[TABLE_SAMPLES])
        is_sound &= (row->count | row->value) >= 0;
    FOR_EACH_ROW (SpansRow, row, rows->tables[TABLE_SPANS])
        is_sound &= (row->count | row->total_ns | row->self_ns | row->max_ns) >= 0;
    FOR_EACH_ROW (ReadingRow, row, rows->tables[TABLE_READINGS])
        is_sound &= window_is_sound(row->window);
    FOR_EACH_ROW (NoteRow, row, rows->tables[TABLE_NOTES])
        is_sound &= window_is_sound(row->window);
    return is_sound;
}

Rows *block_decode_rows(const BlockHeader *header, const void *part, const Names *names)
{
    g_autoptr(GBytes) plain = unpack(header->rows, part);
    if (!plain)
        return NULL;
    Cursor cursor = cursor_over_bytes(plain);
    g_autoptr(Rows) rows = rows_new(header->start_ns, header->end_ns);
    uint32_t limits[HOLDS_NUMBER] = {0};
    find_limits(names, limits);
    for (RowsTable table = 0; table < TABLE_COUNT; table++) {
        limits[HOLDS_WINDOW] = rows->tables[TABLE_WINDOWS]->len;
        if (!part_read_table(&cursor, &row_layouts[table], limits, rows->tables[table]))
            return NULL;
    }
    predict(rows, 1);
    return are_sound(rows) ? g_steal_pointer(&rows) : NULL;
}
