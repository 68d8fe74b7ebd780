/* The format is in DWARF 5, section 6.4.1, and for .eh_frame and its header in the Linux Standard
 * Base Core, section 10.6. */
#include "elf/frame_index.h"

#include <dwarf.h>

#define TABLE_ROW_BYTES 8

typedef struct {
    ImageRange range;
    bool is_debug; /* .debug_frame rather than .eh_frame */
} FrameSection;

typedef struct {
    uint64_t start;
    uint64_t position;
    const FrameSection *section;
} IndexRow;

struct FrameIndex {
    FrameSection eh_frame;
    FrameSection debug_frame;
    uint8_t address_encoding; /* what DW_EH_PE_absptr means in this file */
    /* The linker's sorted table, used in place so that a huge library costs nothing to open. */
    Cursor table;
    uint64_t table_base;
    GArray *rows; /* IndexRow, sorted: the entries that the table does not cover */
};

/* `base` is the link-time address of the cursor's first byte. */
static uint64_t read_pointer(const FrameIndex *index, Cursor *cursor, uint64_t base,
                             uint8_t encoding)
{
    uint64_t origin = (encoding & 0x70) == DW_EH_PE_pcrel ? base + cursor->position : 0;
    uint8_t format = encoding & 0x0f;
    switch (format == DW_EH_PE_absptr ? index->address_encoding : format) {
    case DW_EH_PE_uleb128:
        return origin + cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return origin + cursor_sleb128(cursor);
    case DW_EH_PE_udata2:
        return origin + cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return origin + (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return origin + cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return origin + (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return origin + cursor_u64(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

typedef struct {
    Cursor body; /* over the section, from after the id to the record's end */
    bool is_common;
    uint64_t common_position;
} Record;

static bool read_record(const FrameSection *section, uint64_t position, Record *record)
{
    Cursor cursor = section->range.bytes;
    cursor_seek(&cursor, position);
    uint64_t length = cursor_u32(&cursor);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_u64(&cursor);
    if (length == 0 || length > cursor_remaining(&cursor))
        return false;
    cursor.size = cursor.position + length;

    uint64_t id_position = cursor.position;
    bool has_long_id = is_long && section->is_debug;
    uint64_t id = has_long_id ? cursor_u64(&cursor) : cursor_u32(&cursor);
    record->is_common = section->is_debug ? id == (has_long_id ? UINT64_MAX : UINT32_MAX) : id == 0;
    record->common_position = section->is_debug ? id : id_position - id;
    record->body = cursor;
    return !cursor.failed;
}

typedef struct {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
} Augmentation;

static bool read_augmentation(const FrameIndex *index, const char *letters, Cursor *body,
                              Augmentation *augmentation, FrameEntry *entry)
{
    *augmentation = (Augmentation){DW_EH_PE_absptr, letters[0] == 'z'};
    if (!augmentation->has_augmentation_data)
        return letters[0] == '\0';

    Cursor data = cursor_slice(body, cursor_uleb128(body));
    for (const char *letter = letters + 1; *letter; letter++) {
        if (*letter == 'R')
            augmentation->pointer_encoding = cursor_u8(&data);
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            read_pointer(index, &data, 0, cursor_u8(&data));
        else if (*letter == 'S')
            entry->is_signal_frame = true;
        else if (*letter != 'B' && *letter != 'G') /* arm64's B key and tagged stack: no data */
            return false;
    }
    return !data.failed;
}

static bool read_common(const FrameIndex *index, const FrameSection *section, uint64_t position,
                        Augmentation *augmentation, FrameEntry *entry)
{
    Record record;
    if (!read_record(section, position, &record) || !record.is_common)
        return false;
    Cursor *body = &record.body;
    uint8_t version = cursor_u8(body);
    const char *letters = cursor_string(body);
    if (version >= 4)
        cursor_take(body, 2); /* address and segment sizes */
    entry->code_alignment = cursor_uleb128(body);
    entry->data_alignment = cursor_sleb128(body);
    entry->return_register = version == 1 ? cursor_u8(body) : cursor_uleb128(body);
    if (!read_augmentation(index, letters, body, augmentation, entry))
        return false;
    entry->initial_instructions = cursor_slice(body, cursor_remaining(body));
    return !body->failed;
}

static bool read_entry(const FrameIndex *index, const FrameSection *section, uint64_t position,
                       FrameEntry *entry)
{
    *entry = (FrameEntry){0};
    Record record;
    Augmentation augmentation;
    if (!read_record(section, position, &record) || record.is_common ||
        !read_common(index, section, record.common_position, &augmentation, entry))
        return false;

    Cursor *body = &record.body;
    uint8_t encoding = augmentation.pointer_encoding;
    entry->start = read_pointer(index, body, section->range.address, encoding);
    entry->end = entry->start + read_pointer(index, body, 0, encoding & 0x0f);
    if (augmentation.has_augmentation_data)
        cursor_take(body, cursor_uleb128(body));
    entry->instructions = cursor_slice(body, cursor_remaining(body));
    /* A linker leaves the entries of discarded functions at address 0. */
    return !body->failed && entry->start != 0 && entry->start < entry->end;
}

static void add_rows(FrameIndex *index, const FrameSection *section)
{
    Record record;
    for (uint64_t position = 0; read_record(section, position, &record);
         position = record.body.size) {
        FrameEntry entry;
        if (read_entry(index, section, position, &entry)) {
            IndexRow row = {entry.start, position, section};
            g_array_append_val(index->rows, row);
        }
    }
}

static int compare_rows(const void *a, const void *b)
{
    uint64_t left = ((const IndexRow *)a)->start, right = ((const IndexRow *)b)->start;
    return (left > right) - (left < right);
}

static bool open_table(FrameIndex *index, const Image *image)
{
    ImageRange header;
    if (!image_segment(image, PT_GNU_EH_FRAME, &header))
        return false;
    Cursor *cursor = &header.bytes;
    uint8_t version = cursor_u8(cursor);
    uint8_t section_encoding = cursor_u8(cursor);
    uint8_t count_encoding = cursor_u8(cursor);
    if (version != 1 || cursor_u8(cursor) != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    uint64_t section_address = read_pointer(index, cursor, header.address, section_encoding);
    uint32_t count = read_pointer(index, cursor, header.address, count_encoding);
    Cursor table = cursor_slice(cursor, (uint64_t)count * TABLE_ROW_BYTES);
    if (table.failed || !image_at(image, section_address, &index->eh_frame.range))
        return false;
    index->table = table;
    index->table_base = header.address;
    return true;
}

FrameIndex *frame_index_new(Image *image)
{
    FrameIndex *index = g_new0(FrameIndex, 1);
    index->rows = g_array_new(FALSE, FALSE, sizeof(IndexRow));
    index->debug_frame.is_debug = true;
    index->address_encoding =
        image_header(image)->e_ident[EI_CLASS] == ELFCLASS32 ? DW_EH_PE_udata4 : DW_EH_PE_udata8;

    /* Static executables often have no table. */
    if (!open_table(index, image) && image_section(image, ".eh_frame", &index->eh_frame.range))
        add_rows(index, &index->eh_frame);
    if (image_section(image, ".debug_frame", &index->debug_frame.range))
        add_rows(index, &index->debug_frame);
    g_array_sort(index->rows, compare_rows);
    return index;
}

void frame_index_free(FrameIndex *index)
{
    g_array_unref(index->rows);
    g_free(index);
}

typedef IndexRow (*RowReader)(const FrameIndex *index, size_t number);

static IndexRow table_row(const FrameIndex *index, size_t number)
{
    Cursor cursor = index->table;
    cursor_seek(&cursor, number * TABLE_ROW_BYTES);
    uint64_t start = index->table_base + (int32_t)cursor_u32(&cursor);
    uint64_t address = index->table_base + (int32_t)cursor_u32(&cursor);
    return (IndexRow){start, address - index->eh_frame.range.address, &index->eh_frame};
}

static IndexRow sorted_row(const FrameIndex *index, size_t number)
{
    return g_array_index(index->rows, IndexRow, number);
}

static bool search(const FrameIndex *index, RowReader row_at, size_t count, uint64_t address,
                   FrameEntry *entry)
{
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (row_at(index, middle).start <= address)
            low = middle;
        else
            high = middle;
    }
    /* An empty function shares its start with the next one, and may be sorted after it. */
    if (low > 0 && row_at(index, low - 1).start == row_at(index, low).start)
        low--;
    for (; low < count; low++) {
        IndexRow row = row_at(index, low);
        if (read_entry(index, row.section, row.position, entry) && entry->end > address)
            return true;
    }
    return false;
}

bool frame_index_find(const FrameIndex *index, uint64_t address, FrameEntry *entry)
{
    bool found = search(index, table_row, index->table.size / TABLE_ROW_BYTES, address, entry);
    if (found && entry->start <= address)
        return true;
    FrameEntry other;
    if (!search(index, sorted_row, index->rows->len, address, &other) ||
        (found && entry->start <= other.start))
        return found;
    *entry = other;
    return true;
}
