/* The viewer as one HTML page, which fetches nothing from any other origin. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* `data` is what the page shows; with NULL, it asks the server that it came from. */
void view_page_write(const char *title, const json_t *data, FILE *stream);
