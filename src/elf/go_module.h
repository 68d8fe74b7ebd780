/* Finds Go's pclntab in an image, and the runtime's `moduledata`, which points into it. */
#pragma once

#include "elf/image.h"

/* The first four bytes of a pclntab, by the release that brought in its layout. */
#define GO_MAGIC_1_16 0xfffffffaU
#define GO_MAGIC_1_18 0xfffffff0U
#define GO_MAGIC_1_20 0xfffffff1U

/* The range runs from the table's header to its end or beyond. */
bool go_module_find_table(Image *image, ImageRange *table);

/* The address of the moduledata whose first two pointers are these, or 0. */
uint64_t go_module_find(Image *image, uint64_t table_address, uint64_t names_address);

/* The pointer stored at `address` as it would read if loaded at its link-time address, or 0. */
uint64_t go_module_pointer(const Image *image, uint64_t address);

static inline size_t go_word_bytes(const Image *image)
{
    return image_header(image)->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static inline uint64_t go_read_word(const Image *image, Cursor *cursor)
{
    return go_word_bytes(image) == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}
