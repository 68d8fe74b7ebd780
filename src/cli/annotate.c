/* sonde annotate */
#include <inttypes.h>

#include "base/error.h"
#include "cli/annotate_text.h"
#include "cli/json.h"
#include "cli/reader.h"

static json_t *weighed_json(const char *file, uint32_t line, Weights weights)
{
    return json_pack("{so so sI sI}", "file", json_text(file), "line",
                     line ? json_integer(line) : json_null(), "self", (json_int_t)weights.self,
                     "total", (json_int_t)weights.total);
}

static json_t *annotation_json(const Annotation *annotation)
{
    json_t *lines = json_array(), *instructions = json_array();
    for (guint i = 0; i < annotation->lines->len; i++) {
        const AnnotatedLine *line = &g_array_index(annotation->lines, AnnotatedLine, i);
        json_array_append_new(lines, weighed_json(line->file, line->line, line->weights));
    }
    for (guint i = 0; i < annotation->instructions->len; i++) {
        const AnnotatedInstruction *instruction =
            &g_array_index(annotation->instructions, AnnotatedInstruction, i);
        json_t *item =
            weighed_json(instruction->source.file, instruction->source.line, instruction->weights);
        json_object_set_new(item, "address", json_sprintf("0x%" PRIx64, instruction->address));
        json_object_set_new(item, "text", json_text(instruction->text));
        json_object_set_new(item, "inlined", json_text(instruction->inlined));
        json_array_append_new(instructions, item);
    }
    return json_pack("{ss ss sI sI so so so}", "name", annotation->function.name, "binary",
                     annotation->function.binary, "self", (json_int_t)annotation->weights.self,
                     "total", (json_int_t)annotation->weights.total, "problem",
                     json_text(annotation->listing->problem), "lines", lines, "instructions",
                     instructions);
}

static void print_json(const Annotations *annotations, const Profile *profile)
{
    json_t *functions = json_array();
    for (guint i = 0; i < annotations->all->len; i++) {
        json_array_append_new(functions,
                              annotation_json(&g_array_index(annotations->all, Annotation, i)));
    }
    json_print(json_pack("{ss sI so}", "unit", profile_weight_unit(profile), "total",
                         (json_int_t)annotations->total, "functions", functions),
               stdout);
}

static bool annotate(const Reader *reader, const char *name, const FileOptions *places,
                     AnnotateOptions options, bool as_json, GError **error)
{
    g_autoptr(Profile) profile = profile_query(reader->filter, reader->type, error);
    g_autoptr(RecordedFiles) files =
        profile ? recorded_files_new(reader->recording, places, error) : NULL;
    g_autoptr(Annotations) annotations =
        files ? annotations_new(profile, name, files, error) : NULL;
    if (!annotations)
        return false;
    reader_warn(reader);
    options.profile = profile;
    if (as_json)
        print_json(annotations, profile);
    else
        annotate_print(annotations, &options, &(Page){stdout, command_may_colour(stdout)});
    return reader_close_output(stdout, NULL, error);
}

static int run(const Command *command, int argc, char **argv)
{
    g_autofree char *symfs = NULL, *vmlinux = NULL, *source = NULL;
    gboolean shows_all = false, as_json = false;
    const GOptionEntry options[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &shows_all, "Show the cold parts too", NULL},
        {"source", 0, 0, G_OPTION_ARG_FILENAME, &source, "Look first in DIR for source files",
         "DIR"},
        {"symfs", 0, 0, G_OPTION_ARG_FILENAME, &symfs, "Look first in DIR for binaries", "DIR"},
        {"vmlinux", 0, 0, G_OPTION_ARG_FILENAME, &vmlinux, "The recorded kernel's image", "FILE"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL},
        {"stdio", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &(gboolean){0}, NULL, NULL},
        {0},
    };
    g_auto(Reader) reader = {0};
    g_autoptr(GError) error = NULL;
    if (!reader_parse(&reader, command, options, &argc, &argv, &error))
        return command_fail(error);
    if (argc < 2) {
        command_say("name a function, as in 'sonde annotate main'. 'sonde report' lists them.");
        return EXIT_BAD_INPUT;
    }
    if (!reader_open(&reader, argc - 2, argv + 1, &error) ||
        !reader_refuse_history(&reader, "annotate", "the addresses of samples", &error) ||
        !annotate(&reader, argv[argc - 1], &(FileOptions){symfs, vmlinux},
                  (AnnotateOptions){NULL, source, shows_all}, as_json, &error))
        return command_fail(error);
    return 0;
}

const Command annotate_command = {
    .name = "annotate",
    .arguments = "[FILE] FUNCTION",
    .summary = "Show a function's source lines and instructions, with their shares",
    .examples = "  sonde annotate lzma_code\n"
                "  sonde annotate board.sonde Filter::apply --symfs ~/sysroot --source ~/src\n",
    .run = run,
};
