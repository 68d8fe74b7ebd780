/* The parts of a history that `sonde serve` read last, since one view asks several questions of
 * each. A part is read again once the history's ends or its catalog show that it has changed. */
#pragma once

#include "cli/reader.h"
#include "view/tracks.h"

typedef struct {
    Reader reader;  /* only its recording, filter, type and query are to be used */
    Tracks *tracks; /* NULL until the caller loads them; they are then the part's */
} HistoryPart;

typedef struct Parts Parts;

Parts *parts_new(void);
void parts_free(Parts *parts);

/* What a reader that has only its history and its choices would read. It lasts until the next call
 * of either function below. */
HistoryPart *parts_get(Parts *parts, const Reader *wanted, GError **error);

/* Tells it what a range holds now. */
void parts_check(Parts *parts, const HistoryQuery *query, const HistoryCatalog *catalog);
