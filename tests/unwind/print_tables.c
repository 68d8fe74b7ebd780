/* Prints a file's unwind tables, as they come from the worker, for tests to judge. A line is a
 * link-time address and the rule from there on, with places in the notation of readelf. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "elf/image.h"
#include "elf/worker.h"
#include "unwind/service.h"
#include "unwind/tables.h"

static void print_rule(uint64_t address, const UnwindRule *rule)
{
    static const char *const kinds[] = {
        [RULE_FRAME_POINTER] = "frame-pointer",
        [RULE_CFA] = "cfa",
        [RULE_CFA_INDIRECT] = "indirect",
        [RULE_PLT] = "plt",
        [RULE_SIGNAL] = "signal",
        [RULE_STACK_SWITCH] = "switch",
        [RULE_CLONE] = "clone",
        [RULE_OUTERMOST] = "outermost",
        [RULE_NONE] = "none",
        [RULE_UNSUPPORTED] = "unsupported",
    };
    printf("%" PRIx64 " %s r%d%+d %d", address, kinds[rule->kind], rule->cfa_register,
           rule->cfa_offset, rule->cfa_addend);
    for (int saved = 0; saved < SAVED_COUNT; saved++) {
        uint8_t place = rule->place[saved];
        if (place == PLACE_AT_CFA || place == PLACE_AT_FRAME_POINTER)
            printf(" %c%+d", place == PLACE_AT_CFA ? 'c' : 'f', rule->where[saved]);
        else if (place == PLACE_REGISTER)
            printf(" r%d", rule->where[saved]);
        else
            fputs(place == PLACE_LOST ? " lost" : " u", stdout);
    }
    putchar('\n');
}

static void print_segment(UnwindTables *tables, Binary *binary, const GElf_Phdr *segment)
{
    const UnwindRule *previous = NULL;
    for (uint64_t i = 0; i < segment->p_filesz; i++) {
        Frame frame = {.binary = binary, .offset = segment->p_offset + i};
        const UnwindRule *rule = unwind_tables_find(tables, &frame);
        if (rule != previous)
            print_rule(segment->p_vaddr + i, rule);
        previous = rule;
    }
}

static void fail_on_warning(Sink *sink G_GNUC_UNUSED, const char *text)
{
    g_error("%s", text);
}

int main(int argc, char **argv)
{
    if (argc == 3 && g_str_equal(argv[1], WORKER_FLAG))
        return unwind_service_run();
    g_assert_cmpint(argc, ==, 2);
    g_autoptr(Image) image = image_open(open(argv[1], O_RDONLY | O_CLOEXEC), NULL);
    g_assert_nonnull(image);

    g_autoptr(Binary) binary =
        binary_new(BINARY_ELF, argv[1], open(argv[1], O_RDONLY | O_CLOEXEC), NULL);
    Sink warnings = {.warning = fail_on_warning};
    g_autoptr(UnwindTables) tables = unwind_tables_new(&warnings);
    size_t count;
    const GElf_Phdr *segments = image_code_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        print_segment(tables, binary, &segments[i]);
    return 0;
}
