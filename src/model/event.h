/* What `record -e` samples: hardware and software events, and tracepoints with their fields. Each
 * event of a recording is a profile type of its own, from PROFILE_FIRST_EVENT on. */
#pragma once

#include "base/cursor.h"
#include "model/sink.h"

#define MAX_EVENTS 2048
#define MAX_EVENT_FIELDS 64

/* An event is described by the properties "event.TYPE.KEY". Only the name is always there. */
#define EVENT_NAME_KEY "name"
#define EVENT_FIELDS_KEY "fields" /* "NAME:KIND", with spaces between */
#define EVENT_UNIT_KEY "unit"     /* "nanoseconds" for a clock */
#define EVENT_FILTER_KEY "filter"

char *event_property_key(ProfileType type, const char *key);

/* The letters are stored in recordings. */
typedef enum {
    FIELD_SIGNED = 'i',
    FIELD_UNSIGNED = 'u',
    FIELD_ADDRESS = 'x',
    FIELD_TEXT = 's',
} FieldKind;

typedef struct {
    int64_t number;
    const char *text; /* if set, it is the value; in any bytes */
} FieldValue;

/* Appends to what becomes a Sample's `fields`. A text ends at a NUL or after `size` bytes. */
void fields_add_number(GByteArray *fields, int64_t number);
void fields_add_text(GByteArray *fields, const char *text, size_t size);

/* Reads the next of those, or gives false at the end. */
bool fields_next(Cursor *fields, FieldValue *value);
