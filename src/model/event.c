#include "model/event.h"

char *event_property_key(ProfileType type, const char *key)
{
    return g_strdup_printf("event.%d.%s", type, key);
}

/* A value is its kind in one byte, then eight bytes or a string. */

void fields_add_number(GByteArray *fields, int64_t number)
{
    g_byte_array_append(fields, &(uint8_t){FIELD_SIGNED}, 1);
    g_byte_array_append(fields, (const uint8_t *)&number, sizeof number);
}

void fields_add_text(GByteArray *fields, const char *text, size_t size)
{
    g_byte_array_append(fields, &(uint8_t){FIELD_TEXT}, 1);
    g_byte_array_append(fields, (const uint8_t *)text, size ? strnlen(text, size) : 0);
    g_byte_array_append(fields, &(uint8_t){0}, 1);
}

bool fields_next(Cursor *fields, FieldValue *value)
{
    if (cursor_u8(fields) == FIELD_TEXT)
        *value = (FieldValue){.text = cursor_string(fields)};
    else
        *value = (FieldValue){.number = (int64_t)cursor_u64(fields)};
    return !fields->failed;
}
