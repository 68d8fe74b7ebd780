#include "capture/trace/service.h"

#include "capture/trace/exits.h"
#include "capture/trace_pattern.h"
#include "elf/go_table.h"
#include "elf/worker.h"
#include "symbols/function_name.h"
#include "symbols/mini_debug.h"
#include "symbols/protocol.h"
#include "symbols/sorted.h"
#include "unwind/arch.h"

#define MAX_TYPING_ERRORS 2

typedef struct {
    const char *text;
    char *word; /* its longest run of plain characters */
    uint32_t matches;
    uint32_t distance;
    char *nearest;
} Pattern;

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *symbol;
    bool is_chooser; /* an IFUNC resolver, which only picks the function that will be called */
} Match;

typedef struct {
    const char *path;
    GArray *patterns;
    GArray *matches;
    bool names_ptrace;
    GHashTable *names; /* NULL unless the patterns are whole linkage names; then a set of those */
} Request;

static char *longest_word(const char *pattern)
{
    g_auto(GStrv) words = g_strsplit_set(trace_pattern_glob(pattern), "*?[]", -1);
    const char *longest = "";
    for (char **word = words; *word; word++)
        longest = strlen(*word) > strlen(longest) ? *word : longest;
    return g_strdup(longest);
}

/* The edit distance, or more than `limit`. */
// NOLINTNEXTLINE(misc-no-recursion): at most `limit` deep
static uint32_t count_edits(const char *a, const char *b, uint32_t limit)
{
    while (*a && g_ascii_tolower(*a) == g_ascii_tolower(*b))
        a++, b++;
    if (!*a || !*b || !limit)
        return !*a || !*b ? strlen(a) + strlen(b) : 1;
    uint32_t changed = count_edits(a + 1, b + 1, limit - 1);
    uint32_t dropped = count_edits(a + 1, b, limit - 1);
    uint32_t added = count_edits(a, b + 1, limit - 1);
    return 1 + MIN(changed, MIN(dropped, added));
}

static void consider_as_nearest(Pattern *pattern, const char *name)
{
    if (pattern->matches || strlen(pattern->word) <= MAX_TYPING_ERRORS)
        return;
    uint32_t distance = count_edits(pattern->word, name, MAX_TYPING_ERRORS);
    if (distance > MAX_TYPING_ERRORS)
        distance = strcasestr(name, pattern->word) ? strlen(name) : UINT32_MAX;
    if (distance < pattern->distance) {
        pattern->distance = distance;
        g_free(pattern->nearest);
        pattern->nearest = g_strdup(name);
    }
}

static bool matches_any(Request *request, const char *symbol, bool is_chooser)
{
    if (request->names)
        return g_hash_table_contains(request->names, symbol);
    g_autofree char *linkage = function_name_base(symbol);
    g_autofree char *name = function_name_demangle(symbol);
    bool is_matched = false;
    for (guint i = 0; i < request->patterns->len; i++) {
        Pattern *pattern = &g_array_index(request->patterns, Pattern, i);
        if (trace_pattern_matches(pattern->text, request->path, name) ||
            trace_pattern_matches(pattern->text, request->path, linkage)) {
            pattern->matches++;
            is_matched = true;
        } else if (!is_chooser) {
            consider_as_nearest(pattern, name);
        }
    }
    return is_matched;
}

static void match_section(Request *request, Image *image, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type != STT_FUNC && type != STT_GNU_IFUNC)
            continue;
        const char *name = elf_strptr(image_elf(image), header->sh_link, symbol.st_name);
        request->names_ptrace |=
            !g_strcmp0(name, "ptrace") || !g_strcmp0(name, "__lsan_do_leak_check");
        Match match = {symbol.st_value, symbol.st_size, name, type == STT_GNU_IFUNC};
        if (name && symbol.st_shndx != SHN_UNDEF && !strstr(name, ".cold") &&
            !strstr(name, ".part.") && matches_any(request, name, match.is_chooser))
            g_array_append_val(request->matches, match);
    }
}

static void match_image(Request *request, Image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image_elf(image), section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            match_section(request, image, section, &header);
    }
}

static void put_array(GByteArray *reply, GArray *array)
{
    protocol_put(reply, uint32_t, array->len);
    g_byte_array_append(reply, (uint8_t *)array->data,
                        array->len * g_array_get_element_size(array));
}

static void put_function(GByteArray *reply, const Code *code, const GoTable *go, const Match *match,
                         bool demangles)
{
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(Site));
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    Exits exits = {sites, pieces, 0};
    GoFunction function;
    const char *refusal;
    if (match->is_chooser)
        refusal = "it only chooses one of several versions when the file is loaded. Trace those; "
                  "'sonde report' shows their names";
    else if (go && go_table_find(go, match->address, &function) && function.start <= match->address)
        refusal = "it is Go code, whose stacks move while it runs. Sample it instead";
    else
        refusal = exits_find(code, match->address, match->size, &exits);

    g_autofree char *name =
        demangles ? function_name_demangle(match->symbol) : g_strdup(match->symbol);
    protocol_put(reply, uint8_t, 1);
    protocol_put_text(reply, name);
    protocol_put_text(reply, refusal);
    protocol_put(reply, uint8_t, exits.traits);
    put_array(reply, sites);
    put_array(reply, pieces);
}

static bool is_better_name(const char *name, const char *other)
{
    int64_t difference = (int64_t)function_name_obscurity(name) - function_name_obscurity(other);
    return difference ? difference < 0 : strlen(name) < strlen(other);
}

/* Of the matching aliases at one address, the most public one names it. */
static Match merge_aliases(const GArray *matches, guint *index)
{
    Match best = g_array_index(matches, Match, *index);
    for (; *index < matches->len; ++*index) {
        const Match *alias = &g_array_index(matches, Match, *index);
        if (alias->address != best.address)
            break;
        if (is_better_name(alias->symbol, best.symbol))
            best.symbol = alias->symbol;
        best.size = MAX(best.size, alias->size);
        best.is_chooser |= alias->is_chooser;
    }
    return best;
}

/* One more than the limit is enough for a refusal. */
static void put_functions(GByteArray *reply, Image *const images[], const Request *request)
{
    GArray *matches = request->matches;
    g_autoptr(SymbolTable) symbols = symbol_table_new(images);
    g_autoptr(FrameIndex) frames = frame_index_new(images[0]);
    g_autoptr(GoTable) go = go_table_new(images[0]);
    Code code = {images[0], symbols, frames, plt_new(images[0], symbols)};
    sorted_sort(matches);
    for (guint i = 0, count = 0; i < matches->len && count <= TRACE_MAX_FUNCTIONS; count++) {
        Match match = merge_aliases(matches, &i);
        put_function(reply, &code, go, &match, !request->names);
    }
    plt_free(code.plt);
}

static void put_patterns(GByteArray *reply, const GArray *patterns)
{
    for (guint i = 0; i < patterns->len; i++) {
        Pattern *pattern = &g_array_index(patterns, Pattern, i);
        protocol_put(reply, uint32_t, pattern->matches);
        protocol_put(reply, uint32_t, pattern->distance);
        protocol_put_text(reply, pattern->nearest);
        g_free(pattern->nearest);
        g_free(pattern->word);
    }
}

static void handle(Cursor *message, const int *fds, size_t fd_count, GByteArray *reply)
{
    g_autoptr(Image) binary = fd_count > 0 ? image_open(fds[0], NULL) : NULL;
    g_autoptr(Image) debug = fd_count > 1 ? image_open(fds[1], NULL) : NULL;
    if (!binary || image_header(binary)->e_machine != ARCH_ELF_MACHINE)
        return;
    g_autoptr(Image) mini_debug = debug ? NULL : mini_debug_open(binary);
    g_autoptr(GArray) patterns = g_array_new(FALSE, FALSE, sizeof(Pattern));
    g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
    g_autoptr(GHashTable) names =
        cursor_u8(message) ? g_hash_table_new(g_str_hash, g_str_equal) : NULL;
    Request request = {cursor_string(message), patterns, matches, false, names};
    while (cursor_remaining(message) && !message->failed) {
        const char *text = cursor_string(message);
        Pattern pattern = {.text = text, .word = longest_word(text), .distance = UINT32_MAX};
        g_array_append_val(patterns, pattern);
        if (names)
            g_hash_table_add(names, (char *)text);
    }

    Image *images[SYMBOL_TABLE_MAX_IMAGES] = {binary, debug, mini_debug};
    for (size_t i = 0; i < SYMBOL_TABLE_MAX_IMAGES; i++) {
        if (images[i])
            match_image(&request, images[i]);
    }
    protocol_put(reply, uint8_t,
                 !debug && !mini_debug && !image_has_section(binary, ".symtab") &&
                     !image_soname(binary));
    protocol_put(reply, uint8_t,
                 request.names_ptrace && !g_str_has_prefix(image_soname(binary) ?: "", "libc."));
    if (matches->len)
        put_functions(reply, images, &request);
    protocol_put(reply, uint8_t, 0);
    put_patterns(reply, patterns);
}

int trace_service_run(void)
{
    return worker_serve(handle);
}
