/* An ELF file opened for parsing, in a worker only. Its bytes are mapped, not read, so a huge file
 * costs only the pages that are looked at. Cursors into it last as long as the image. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

typedef struct Image Image;

/* Takes the descriptor, also on failure. */
Image *image_open(int fd, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

Elf *image_elf(const Image *image);
const GElf_Ehdr *image_header(const Image *image);

/* Gives back the resident pages of the mapping. Cursors stay valid. */
void image_trim(Image *image);

/* Bytes of the file, and the link-time address of the first. */
typedef struct {
    Cursor bytes;
    uint64_t address;
} ImageRange;

/* The section of that name, decompressed if need be; false if it is absent or has no bytes. */
bool image_section(Image *image, const char *name, ImageRange *range);

/* Whether image_section() would find it, without the cost of decompressing. */
bool image_has_section(const Image *image, const char *name);

/* The first program header of that type. */
bool image_segment(const Image *image, uint32_t type, ImageRange *range);

/* From a link-time address to the end of the loaded segment that holds it. */
bool image_at(const Image *image, uint64_t address, ImageRange *range);

/* The executable PT_LOAD headers, in file order. */
const GElf_Phdr *image_code_segments(const Image *image, size_t *count);

/* The link-time address of the code at a file offset. */
bool image_code_address(const Image *image, uint64_t offset, uint64_t *address);

/* The value of the first entry with this tag in the dynamic segment. */
bool image_dynamic_value(const Image *image, int64_t tag, uint64_t *value);

const char *image_soname(const Image *image);   /* NULL if it has none */
const char *image_build_id(const Image *image); /* lower-case hexadecimal; NULL if it has none */

/* The build id among bare ELF notes, such as the kernel's, as a new string or NULL. */
char *image_build_id_in_notes(Cursor notes, uint64_t alignment);
