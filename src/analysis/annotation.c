#include "analysis/annotation.h"

#include "analysis/function_choice.h"
#include "base/text.h"
#include "store/labels.h"
#include "store/pair_table.h"
#include "symbols/sorted.h"

#define MAX_ANNOTATIONS 10

/* Weights to whose total a stack adds only once. */
typedef struct {
    Weights weights;
    guint last_entry; /* its position in the profile, plus one */
} Score;

/* One of the function's frames. */
typedef struct {
    uint64_t address;
    const RecordedFrame *frame;
    FrameName source;
    guint line; /* its position in the annotation's lines */
    Score score;
} Spot;

static void add_weight(Score *score, guint entry, int64_t weight, bool is_innermost)
{
    score->weights.self += is_innermost ? weight : 0;
    score->weights.total += score->last_entry != entry + 1 ? weight : 0;
    score->last_entry = entry + 1;
}

static bool find_in_frame(Functions *functions, const RecordedFrame *frame, const Function *wanted,
                          FrameName *source)
{
    for (size_t i = 0; i < frame_function_count(frame); i++) {
        Function function = functions_get(functions, functions_of_frame(functions, frame, i));
        if (function.name == wanted->name && function.binary == wanted->binary &&
            function.home == wanted->home) {
            *source = frame_source(frame, i);
            return true;
        }
    }
    return false;
}

/* What annotate() builds up. */
typedef struct {
    Annotation *annotation;
    Functions *functions;
    RecordedFiles *files;
    GArray *spots;
    GArray *line_scores;    /* beside the annotation's lines */
    PairTable line_numbers; /* (line, file) to its position plus one */
    guint *spot_numbers;    /* by frame id: its position plus one, or NOT_A_SPOT; 0 if not met */
} Survey;

#define NOT_A_SPOT G_MAXUINT

static Spot *spot_of(Survey *survey, const RecordedFrame *frame)
{
    guint *number = &survey->spot_numbers[frame->id];
    Spot spot = {.frame = frame};
    if (!*number &&
        !find_in_frame(survey->functions, frame, &survey->annotation->function, &spot.source))
        *number = NOT_A_SPOT;
    if (!*number) {
        AnnotatedLine line = {spot.source.line ? spot.source.file : NULL, spot.source.line, {0}};
        line.line = line.file ? line.line : 0;
        uint32_t *known = pair_table_claim(&survey->line_numbers, line.line, (uintptr_t)line.file);
        if (!*known) {
            *known = g_array_append_val(survey->annotation->lines, line)->len;
            g_array_set_size(survey->line_scores, *known);
        }
        spot.line = *known - 1;
        spot.address = recorded_files_query(survey->files, frame).position;
        *number = g_array_append_val(survey->spots, spot)->len;
    }
    return *number == NOT_A_SPOT ? NULL : &g_array_index(survey->spots, Spot, *number - 1);
}

static void weigh(Survey *survey, const Profile *profile)
{
    const Recording *recording = profile->recording;
    Score whole = {0};
    for (guint i = 0; i < profile->entries->len; i++) {
        const ProfileEntry *entry = &g_array_index(profile->entries, ProfileEntry, i);
        int64_t weight = profile_weight(profile, entry);
        const RecordedStack *innermost = recording_stack(recording, entry->stack_id);
        for (const RecordedStack *stack = innermost; stack->frame_id;
             stack = recording_stack(recording, stack->caller_id)) {
            Spot *spot = spot_of(survey, recording_frame(recording, stack->frame_id));
            if (!spot)
                continue;
            Score *scores[] = {&whole, &spot->score,
                               &g_array_index(survey->line_scores, Score, spot->line)};
            for (size_t j = 0; j < G_N_ELEMENTS(scores); j++)
                add_weight(scores[j], i, weight, stack == innermost);
        }
    }
    survey->annotation->weights = whole.weights;
    for (guint i = 0; i < survey->line_scores->len; i++) {
        g_array_index(survey->annotation->lines, AnnotatedLine, i).weights =
            g_array_index(survey->line_scores, Score, i).weights;
    }
}

static int compare_lines(const void *left, const void *right)
{
    const AnnotatedLine *a = left, *b = right;
    int order = g_strcmp0(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* False if the instruction is another function's: an inlined one shares its host's code. */
static bool place_instruction(const Annotation *annotation, const ListedInstruction *listed,
                              AnnotatedInstruction *instruction)
{
    for (size_t i = 0; i < listed->name_count; i++) {
        g_autofree char *name = text_printable(listed->names[i].function);
        bool is_host = i + 1 == listed->name_count && annotation->function.kind != FUNCTION_INLINED;
        if (is_host || g_str_equal(name, annotation->function.name)) {
            instruction->source = listed->names[i];
            instruction->inlined = i ? listed->names[0].function : NULL;
            return true;
        }
    }
    return annotation->function.kind != FUNCTION_INLINED;
}

static void add_spot(AnnotatedInstruction *instruction, const Spot *spot)
{
    instruction->weights.self += spot->score.weights.self;
    instruction->weights.total += spot->score.weights.total;
    if (!instruction->source.line)
        instruction->source = spot->source;
}

/* Both are in order of address. */
static void merge_instructions(Annotation *annotation, const GArray *spots)
{
    const GArray *listed = annotation->listing->instructions;
    const Spot *spot = (const Spot *)spots->data, *end = spot + spots->len;
    for (guint i = 0; i < listed->len || spot < end;) {
        const ListedInstruction *next =
            i < listed->len ? &g_array_index(listed, ListedInstruction, i) : NULL;
        bool is_listed = next && (spot == end || next->code.address <= spot->address);
        CodeLine code = is_listed ? next->code : (CodeLine){spot->address, 1, NULL};
        AnnotatedInstruction instruction = {.address = code.address, .text = code.text};
        bool belongs = is_listed && place_instruction(annotation, next, &instruction);
        for (; spot < end && spot->address - code.address < code.size; spot++)
            add_spot(&instruction, spot);
        if (belongs || instruction.weights.total)
            g_array_append_val(annotation->instructions, instruction);
        i += is_listed;
    }
}

static void list_instructions(Survey *survey, const Recording *recording)
{
    Annotation *annotation = survey->annotation;
    sorted_sort(survey->spots);
    g_autoptr(GPtrArray) frames = g_ptr_array_new();
    for (guint i = 0; i < survey->spots->len; i++)
        g_ptr_array_add(frames, (void *)g_array_index(survey->spots, Spot, i).frame);
    annotation->listing = listing_new(survey->files, recording, frames);
    if (annotation->function.kind != FUNCTION_SCRIPT && !recording_is_imported(recording))
        merge_instructions(annotation, survey->spots);
}

static Annotation annotate(const Profile *profile, Functions *functions, Function function,
                           RecordedFiles *files)
{
    Annotation annotation = {
        .function = function,
        .lines = g_array_new(FALSE, FALSE, sizeof(AnnotatedLine)),
        .instructions = g_array_new(FALSE, FALSE, sizeof(AnnotatedInstruction)),
    };
    g_autoptr(GArray) spots = g_array_new(FALSE, FALSE, sizeof(Spot));
    g_autoptr(GArray) line_scores = g_array_new(FALSE, TRUE, sizeof(Score));
    g_autofree guint *spot_numbers = g_new0(guint, profile->recording->frames->len + 1);
    Survey survey = {&annotation, functions, files, spots, line_scores, {0}, spot_numbers};
    weigh(&survey, profile);
    pair_table_clear(&survey.line_numbers);
    g_array_sort(annotation.lines, compare_lines);
    list_instructions(&survey, profile->recording);
    return annotation;
}

static void annotation_clear(void *data)
{
    Annotation *annotation = data;
    g_array_unref(annotation->lines);
    g_array_unref(annotation->instructions);
    listing_free(annotation->listing);
}

Annotations *annotations_new(const Profile *profile, const char *name, RecordedFiles *files,
                             GError **error)
{
    g_autoptr(CallTree) tree = call_tree_new(profile, FUNCTIONS_BY_PLACE, error);
    g_autoptr(GArray) chosen = tree ? function_choice(profile, tree, name, error) : NULL;
    if (!chosen)
        return NULL;
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Annotation));
    g_array_set_clear_func(all, annotation_clear);
    for (guint i = 0; i < MIN(chosen->len, MAX_ANNOTATIONS); i++) {
        Annotation annotation = annotate(profile, tree->functions,
                                         g_array_index(chosen, HotFunction, i).function, files);
        g_array_append_val(all, annotation);
    }
    Annotations *annotations = g_new(Annotations, 1);
    *annotations = (Annotations){call_tree_node(tree, 0)->total, NULL, all};
    annotations->tree = g_steal_pointer(&tree);
    return annotations;
}

void annotations_free(Annotations *annotations)
{
    g_array_unref(annotations->all);
    call_tree_free(annotations->tree);
    g_free(annotations);
}
