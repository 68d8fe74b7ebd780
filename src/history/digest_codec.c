#include "history/digest_codec.h"

#include "base/error.h"
#include "history/block.h"

#define MAX_FRAMES (32 << 20) /* in all its stacks */

GBytes *digest_encode(const Digest *digest)
{
    g_autoptr(Names) names = names_new();
    g_autoptr(Rows) rows = rows_of_digest(digest, names);
    return block_encode(names, rows);
}

Digest *digest_decode(const void *data, size_t size_bytes, GError **error)
{
    Cursor cursor = cursor_over(data, size_bytes);
    BlockHeader header;
    BlockVerdict verdict = block_read_header(cursor_take(&cursor, BLOCK_HEADER_BYTES), &header);
    if (verdict == BLOCK_NEWER) {
        error_set(error, ERROR_INPUT, "it was written by a newer Sonde");
        return NULL;
    }
    g_autoptr(Names) names = names_new();
    g_autoptr(Rows) rows = NULL;
    if (verdict == BLOCK_SOUND && block_size_bytes(&header) == size_bytes &&
        block_decode_names(&header, cursor_take(&cursor, header.names.size_bytes), names))
        rows = block_decode_rows(&header, cursor_take(&cursor, header.rows.size_bytes), names);
    if (!rows) {
        error_set(error, ERROR_INPUT, "it is damaged, or is not a digest");
        return NULL;
    }
    return rows_to_digest(rows, names, MAX_FRAMES, error);
}
