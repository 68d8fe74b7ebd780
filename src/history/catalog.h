/* Makes a catalog from a digest. */
#pragma once

#include "history/history.h"

/* The digest has the CPU time and the notes of all services, in the query's range and steps. */
void catalog_fill(HistoryCatalog *catalog, const Digest *outline, const HistoryQuery *query);
