/* Names a process by a rule's rewrite_name. */
#include "agent/match/judge.h"
#include "base/secrets.h"

#define MAX_NAME_BYTES 255
#define CONTEXT_BYTES 1024 /* on each side of a group, to tell whether it is a secret */
#define WORD_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

typedef struct {
    char kind; /* '$' for a group, '%' for a variable, or 0 for a character that stands as it is */
    char *text;
} Piece;

static void piece_clear(Piece *piece)
{
    g_free(piece->text);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Piece, piece_clear)

/* As in DeepFlow, the name after a bare $ is as long as it can be: $1_a is not ${1}_a. */
static Piece next_piece(const char **template)
{
    const char *at = *template;
    const char *word = at + (g_str_has_prefix(at, "${") ? 2 : 1);
    size_t length = strspn(word, WORD_CHARACTERS);
    const char *closing = *at == '%' ? "%" : word - at == 2 ? "}" : "";
    if (strchr("$%", *at) && length && g_str_has_prefix(word + length, closing)) {
        *template = word + length + strlen(closing);
        return (Piece){*at, g_strndup(word, length)};
    }
    *template += g_str_has_prefix(at, "$$") ? 2 : 1;
    return (Piece){0, g_strndup(at, 1)};
}

static int count_groups(const Rule *rule)
{
    int count = 0;
    for (const char *at = rule->new_name; *at;) {
        g_auto(Piece) piece = next_piece(&at);
        if (piece.kind == '$')
            count = MAX(count, pattern_find_group(rule->pattern, piece.text) + 1);
    }
    return count;
}

/* DeepFlow takes the agent's. Ours may hold credentials, which a name must not carry off. */
static char *read_variable(const char *name, const Subject *subject)
{
    bool is_credential = g_str_has_prefix(name, "SONDE_") && secret_is_name(name);
    return is_credential ? NULL : g_strdup(g_getenv(name)) ?: subject_variable(subject, name);
}

/* The default rule for Python would name `tool --plugin python3 --password WORD` after the WORD. */
static void append_group(GString *name, const char *text, PatternGroup group)
{
    const char *start = text + group.offset;
    size_t length = MIN(group.length, CONTEXT_BYTES), before = MIN(group.offset, CONTEXT_BYTES);
    g_autofree char *piece = g_strdup_printf(" %.*s", (int)length, start);
    g_autofree char *context =
        g_strdup_printf(" %.*s", (int)(before + length + CONTEXT_BYTES), start - before);
    g_autofree char *shown_piece = secrets_hide(piece), *shown_context = secrets_hide(context);
    if (strstr(shown_context, shown_piece + 1))
        g_string_append(name, shown_piece + 1);
}

char *judge_rewrite(const Rule *rule, const char *text, const Subject *subject)
{
    int count = count_groups(rule);
    g_autofree PatternGroup *groups = g_new0(PatternGroup, count + 1);
    if (count)
        judge_search(rule->pattern, text, groups, count);

    GString *name = g_string_new(NULL);
    for (const char *at = rule->new_name; *at && name->len <= MAX_NAME_BYTES;) {
        g_auto(Piece) piece = next_piece(&at);
        if (piece.kind == '$') {
            int index = pattern_find_group(rule->pattern, piece.text);
            if (index >= 0)
                append_group(name, text, groups[index]);
        } else if (piece.kind == '%') {
            g_autofree char *value = read_variable(piece.text, subject);
            g_string_append(name, value ?: "");
        } else {
            g_string_append(name, piece.text);
        }
    }
    size_t length = MIN(name->len, MAX_NAME_BYTES);
    while (length > MAX_NAME_BYTES - 3 && (name->str[length] & 0xc0) == 0x80)
        length--; /* to the start of a character */
    return g_string_free(g_string_truncate(name, length), length == 0);
}
