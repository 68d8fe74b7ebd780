#include "symbols/perf_map.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "symbols/sorted.h"

enum {
    MAX_LINE_BYTES = 4096,
    BLOCK_BYTES = 1 << 16
};

/* Names stay in the file, since few of them are ever wanted. */
typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t line_offset;
} Entry;

struct PerfMap {
    GArray *entries; /* in the file's order */
    uint32_t read_bytes;
    bool is_mid_line; /* `read_bytes` lies in the tail of a very long line */
};

PerfMap *perf_map_new(void)
{
    PerfMap *map = g_new0(PerfMap, 1);
    map->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    return map;
}

void perf_map_free(PerfMap *map)
{
    g_array_unref(map->entries);
    g_free(map);
}

static bool parse_number(char **text, uint64_t *number)
{
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 16);
    size_t blank_count = strspn(*text, " \t");
    *text += blank_count;
    return blank_count > 0;
}

/* Returns the name, within `line`, or NULL for a line of any other form. */
static char *parse_line(char *line, Entry *entry)
{
    uint64_t size;
    if (!parse_number(&line, &entry->start) || !parse_number(&line, &size) || !size ||
        size > UINT32_MAX)
        return NULL;
    entry->size = (uint32_t)size;
    return *g_strchomp(line) ? line : NULL;
}

/* A new copy of an entry's name, or NULL if its line is no longer there. */
static char *read_name(int fd, const Entry *entry)
{
    char line[MAX_LINE_BYTES + 1] = "";
    if (pread(fd, line, MAX_LINE_BYTES, entry->line_offset) <= 0)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    Entry found;
    const char *name = parse_line(line, &found);
    return name && found.start == entry->start && found.size == entry->size ? g_strdup(name) : NULL;
}

/* A last line without its newline is still being written, and is left for the next time. */
static bool read_block(PerfMap *map, int fd)
{
    char block[BLOCK_BYTES];
    ssize_t size = pread(fd, block, sizeof block, map->read_bytes);
    char *line = block;
    while (size > 0 && line < block + size) {
        char *end = memchr(line, '\n', block + size - line);
        if (!end && (line > block || size < BLOCK_BYTES))
            break;
        bool is_tail = map->is_mid_line;
        map->is_mid_line = !end;
        end = end ? end : block + size - 1;
        *end = '\0';
        Entry entry = {.line_offset = map->read_bytes + (uint32_t)(line - block)};
        if (!is_tail && parse_line(line, &entry))
            g_array_append_val(map->entries, entry);
        line = end + 1;
    }
    map->read_bytes += (uint32_t)(line - block);
    return line > block;
}

static void catch_up(PerfMap *map, int fd)
{
    size_t count = map->entries->len;
    g_autofree char *last =
        count ? read_name(fd, &g_array_index(map->entries, Entry, count - 1)) : NULL;
    if (!last) {
        g_array_set_size(map->entries, 0);
        *map = (PerfMap){.entries = map->entries};
    }
    while (map->read_bytes < PERF_MAP_MAX_BYTES && read_block(map, fd)) {
    }
}

/* Follows and shortens the links that lead past the addresses that have a name. */
static size_t next_unnamed(size_t *links, size_t index)
{
    while (links[index] != index) {
        links[index] = links[links[index]];
        index = links[index];
    }
    return index;
}

GPtrArray *perf_map_find(PerfMap *map, int fd, GArray *addresses)
{
    catch_up(map, fd);
    size_t count = addresses->len;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)count);
    g_autofree size_t *links = g_new(size_t, count + 1);
    for (size_t i = 0; i <= count; i++)
        links[i] = i;

    for (size_t newer = map->entries->len; newer > 0; newer--) {
        const Entry *entry = &g_array_index(map->entries, Entry, newer - 1);
        size_t i = entry->start ? sorted_count_up_to(addresses, entry->start - 1) : 0;
        while ((i = next_unnamed(links, i)) < count &&
               g_array_index(addresses, uint64_t, i) - entry->start < entry->size) {
            names->pdata[i] = read_name(fd, entry);
            links[i] = i + 1;
        }
    }
    return names;
}
