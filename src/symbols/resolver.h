/* Names addresses in one ELF binary from all that is known of it. For use in a worker. */
#pragma once

#include "elf/image.h"
#include "model/frame.h"

typedef struct Resolver Resolver;

/* Takes the images, of which one of the first two must be there. `label` starts the names of
 * functions that have no symbol. */
Resolver *resolver_new(Image *binary, Image *debug, Image *alternate, const char *label);
void resolver_free(Resolver *resolver);

/* The link-time address of the code at an offset in the binary. */
bool resolver_address(const Resolver *resolver, uint64_t offset, uint64_t *address);

/* The naming lasts until the next call of any kind. Only `with_sources` reads DWARF. */
FrameNaming resolver_name(Resolver *resolver, uint64_t address, bool with_sources);

/* NULL if there is only a debug file. */
const Image *resolver_binary(const Resolver *resolver);

/* Where the function around an address, or that split-off part of it, starts and ends. */
bool resolver_bounds(Resolver *resolver, uint64_t address, uint64_t *start, uint64_t *end);

/* Gives back the files' resident pages. */
void resolver_trim(Resolver *resolver);

/* Gives back what has been learnt from DWARF, which is read again as it is needed. */
void resolver_forget_sources(Resolver *resolver);
