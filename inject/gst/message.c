#include "message.h"

#include <string.h>

bool record_put_slowly(unsigned type, uint32_t subject, const uint64_t *words, uint32_t count)
{
    RingWriter *writer = ring_enter();
    if (!writer)
        return false;
    bool is_written =
        ring_open(writer) && ring_write(writer, type, subject, ring_now(), words, count);
    ring_leave(writer);
    return is_written;
}

static bool send_text(const GString *text)
{
    uint64_t piece[RECORD_MAX_EXTRA];
    for (size_t done = 0; done < text->len; done += sizeof piece) {
        memset(piece, 0, sizeof piece);
        memcpy(piece, text->str + done, MIN(sizeof piece, text->len - done));
        if (!record_put_slowly(RECORD_TEXT, done / sizeof piece, piece, RECORD_MAX_EXTRA))
            return false;
    }
    return true;
}

bool message_send(const Message *message)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(message->texts) && message->texts[i]; i++) {
        const char *string = message->texts[i];
        g_string_append_len(text, string, (gssize)strnlen(string, PIPELINE_TEXT_LIMIT / 2 - 1));
        g_string_append_c(text, '\0');
    }
    return send_text(text) &&
           record_put_slowly(RECORD_MESSAGE, message->kind, message->words, MESSAGE_WORDS);
}
