/* Builds and prints JSON whose strings may hold any bytes. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

/* A printable copy of the bytes, or JSON's null for NULL. */
json_t *json_text(const char *bytes);

/* JSON's null for what is not finite. */
json_t *json_number(double value);

/* An array of printable copies. */
json_t *json_texts(const GPtrArray *strings);

/* Prints the value and a newline, and drops the reference. */
void json_print(json_t *value, FILE *stream);
