/* The worker service that builds unwind tables; unwind/tables.c is its client.
 *
 * A request is a TableRequest with the file's descriptor, and the reply an encoded Canvas. */
#pragma once

#include <stdint.h>

#define UNWIND_SERVICE "unwind"

typedef struct {
    uint32_t binary_id;
    uint32_t chunk;
} TableRequest;

int unwind_service_run(void);
