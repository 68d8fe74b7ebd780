#include "elf/image.h"

#include <sys/mman.h>

#include "base/descriptor.h"
#include "base/error.h"

enum {
    MAX_BUILD_ID_BYTES = 64
};

struct Image {
    Elf *elf;
    GElf_Ehdr header;
    Cursor file;
    GArray *segments;      /* GElf_Phdr */
    GArray *code_segments; /* GElf_Phdr */
    char *build_id;
};

/* As much of the range as the file has: a truncated file still offers its start. */
static Cursor file_bytes(const Image *image, uint64_t offset, uint64_t size)
{
    Cursor file = image->file;
    cursor_seek(&file, offset);
    return cursor_slice(&file, MIN(size, cursor_remaining(&file)));
}

static const GElf_Phdr *segment_at(const Image *image, size_t index)
{
    return &g_array_index(image->segments, GElf_Phdr, index);
}

static void read_segments(Image *image)
{
    GElf_Phdr segment;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(image->elf, i, &segment); i++) {
        g_array_append_val(image->segments, segment);
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            g_array_append_val(image->code_segments, segment);
    }
}

static void skip_padding(Cursor *notes, size_t alignment)
{
    cursor_take(notes, (alignment - notes->position % alignment) % alignment);
}

char *image_build_id_in_notes(Cursor notes, uint64_t alignment)
{
    alignment = alignment == 8 ? 8 : 4;
    while (cursor_remaining(&notes)) {
        GElf_Nhdr note;
        cursor_copy(&notes, &note, sizeof note);
        const char *owner = cursor_take(&notes, note.n_namesz);
        skip_padding(&notes, alignment);
        const uint8_t *id = cursor_take(&notes, note.n_descsz);
        if (id && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 && note.n_descsz >= 2 &&
            note.n_descsz <= MAX_BUILD_ID_BYTES) {
            GString *text = g_string_new(NULL);
            for (size_t i = 0; i < note.n_descsz; i++)
                g_string_append_printf(text, "%02x", id[i]);
            return g_string_free(text, FALSE);
        }
        skip_padding(&notes, alignment);
    }
    return NULL;
}

/* Sections come first: a debug file's segments may describe the file that it was split from. */
static char *read_build_id(const Image *image)
{
    char *id = NULL;
    for (Elf_Scn *section = NULL; !id && (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE) {
            id = image_build_id_in_notes(file_bytes(image, header.sh_offset, header.sh_size),
                                         header.sh_addralign);
        }
    }
    for (size_t i = 0; !id && i < image->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(image, i);
        if (segment->p_type == PT_NOTE) {
            id = image_build_id_in_notes(file_bytes(image, segment->p_offset, segment->p_filesz),
                                         segment->p_align);
        }
    }
    return id;
}

Image *image_open(int fd, GError **error)
{
    g_auto(Descriptor) owned = fd;
    g_autoptr(Image) image = g_new0(Image, 1);
    image->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
    image->code_segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));

    elf_version(EV_CURRENT);
    image->elf = elf_begin(owned, ELF_C_READ_MMAP, NULL);
    /* Without its descriptor, libelf cannot fall back to reading the file into memory. */
    elf_cntl(image->elf, ELF_C_FDDONE);
    size_t size = 0;
    const char *bytes = elf_rawfile(image->elf, &size);
    if (!bytes || !gelf_getehdr(image->elf, &image->header) ||
        image->header.e_ident[EI_DATA] != ELFDATA2LSB) {
        error_set(error, ERROR_INPUT, "it is not a valid little-endian ELF file");
        return NULL;
    }
    image->file = cursor_over(bytes, size);
    read_segments(image);
    image->build_id = read_build_id(image);
    return g_steal_pointer(&image);
}

void image_free(Image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    g_array_unref(image->segments);
    g_array_unref(image->code_segments);
    g_free(image->build_id);
    g_free(image);
}

Elf *image_elf(const Image *image)
{
    return image->elf;
}

const GElf_Ehdr *image_header(const Image *image)
{
    return &image->header;
}

void image_trim(Image *image)
{
    madvise((void *)image->file.data, image->file.size, MADV_DONTNEED);
}

static Elf_Scn *find_section(const Image *image, const char *name, GElf_Shdr *header)
{
    size_t names_index;
    if (elf_getshdrstrndx(image->elf, &names_index) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS && header->sh_size &&
            g_strcmp0(elf_strptr(image->elf, names_index, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

bool image_has_section(const Image *image, const char *name)
{
    GElf_Shdr header;
    return find_section(image, name, &header) != NULL;
}

bool image_section(Image *image, const char *name, ImageRange *range)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(image, name, &header);
    if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return false;
    const Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || !data->d_buf)
        return false;
    *range = (ImageRange){cursor_over(data->d_buf, data->d_size), header.sh_addr};
    return true;
}

static bool segment_from(const Image *image, const GElf_Phdr *segment, uint64_t skipped_bytes,
                         ImageRange *range)
{
    Cursor bytes = file_bytes(image, segment->p_offset, segment->p_filesz);
    cursor_seek(&bytes, skipped_bytes);
    *range = (ImageRange){cursor_slice(&bytes, cursor_remaining(&bytes)),
                          segment->p_vaddr + skipped_bytes};
    return range->bytes.size > 0;
}

bool image_segment(const Image *image, uint32_t type, ImageRange *range)
{
    for (size_t i = 0; i < image->segments->len; i++) {
        if (segment_at(image, i)->p_type == type)
            return segment_from(image, segment_at(image, i), 0, range);
    }
    return false;
}

bool image_at(const Image *image, uint64_t address, ImageRange *range)
{
    for (size_t i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(image, i);
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment_from(image, segment, address - segment->p_vaddr, range);
    }
    return false;
}

const GElf_Phdr *image_code_segments(const Image *image, size_t *count)
{
    *count = image->code_segments->len;
    return (const GElf_Phdr *)image->code_segments->data;
}

bool image_code_address(const Image *image, uint64_t offset, uint64_t *address)
{
    size_t count;
    const GElf_Phdr *segments = image_code_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (offset - segments[i].p_offset < segments[i].p_filesz) {
            *address = segments[i].p_vaddr + (offset - segments[i].p_offset);
            return true;
        }
    }
    return false;
}

bool image_dynamic_value(const Image *image, int64_t tag, uint64_t *value)
{
    ImageRange dynamic;
    if (!image_segment(image, PT_DYNAMIC, &dynamic))
        return false;
    bool is_wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
    for (;;) {
        uint64_t entry_tag = is_wide ? cursor_u64(&dynamic.bytes) : cursor_u32(&dynamic.bytes);
        uint64_t entry_value = is_wide ? cursor_u64(&dynamic.bytes) : cursor_u32(&dynamic.bytes);
        if (dynamic.bytes.failed || entry_tag == DT_NULL)
            return false;
        if (entry_tag == (uint64_t)tag) {
            *value = entry_value;
            return true;
        }
    }
}

const char *image_soname(const Image *image)
{
    uint64_t strings_address;
    uint64_t name_offset;
    ImageRange strings;
    if (!image_dynamic_value(image, DT_STRTAB, &strings_address) ||
        !image_dynamic_value(image, DT_SONAME, &name_offset) ||
        !image_at(image, strings_address, &strings))
        return NULL;
    cursor_seek(&strings.bytes, name_offset);
    const char *name = cursor_string(&strings.bytes);
    return *name ? name : NULL;
}

const char *image_build_id(const Image *image)
{
    return image->build_id;
}
