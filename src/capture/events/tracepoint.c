#include "capture/events/tracepoint.h"

#include <fnmatch.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "capture/events/folder.h"

#define MAX_ARRAY_FIELDS 16

/* A mount that is attached nowhere, so that nobody else sees it and it ends with the descriptor. */
static int mount_privately(void)
{
    g_auto(Descriptor) context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* The path of tracefs's `events`, which is good while *mount is open. */
static char *find_events(Descriptor *mount, GError **error)
{
    static const char *const usual[] = {"/sys/kernel/tracing/events",
                                        "/sys/kernel/debug/tracing/events"};
    if (access(usual[0], R_OK) == 0)
        return g_strdup(usual[0]);
    *mount = mount_privately();
    if (*mount >= 0)
        return g_strdup_printf("/proc/self/fd/%d/events", *mount);
    if (access(usual[1], R_OK) == 0)
        return g_strdup(usual[1]);
    error_set(error, geteuid() ? ERROR_PERMISSION : ERROR_UNSUPPORTED,
              "cannot read the kernel's tracepoints. %s",
              geteuid() ? "Run with sudo."
                        : "If it has them, 'mount -t tracefs tracefs /sys/kernel/tracing' helps; "
                          "a container needs that folder from its host.");
    return NULL;
}

static void add_field(EventSpec *spec, EventField field)
{
    if (spec->fields->len < MAX_EVENT_FIELDS)
        g_array_append_val(spec->fields, field);
    else
        g_free(field.name);
}

static bool is_number_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* `declaration` is as in C: "char comm[16]", "const char * name", "__data_loc char[] path". */
static void add_declared(EventSpec *spec, char *declaration, EventField field)
{
    char *bracket = g_str_has_suffix(declaration, "]") ? strchr(declaration, '[') : NULL;
    uint64_t length = bracket ? g_ascii_strtoull(bracket + 1, NULL, 10) : 0;
    if (bracket)
        *bracket = '\0';
    const char *name = strrchr(declaration, ' ');
    if (!name++ || g_str_has_prefix(name, "common_"))
        return;
    bool is_pointer = strchr(declaration, '*') != NULL;
    bool is_char = strstr(declaration, "char") && !strstr(declaration, "unsigned") && !is_pointer;
    field.is_relative = g_str_has_prefix(declaration, "__rel_loc ");
    field.is_indirect = field.is_relative || g_str_has_prefix(declaration, "__data_loc ");
    field.kind = is_pointer ? FIELD_ADDRESS : field.kind;
    if (length && length <= MAX_ARRAY_FIELDS && field.size > length &&
        is_number_size(field.size / length)) {
        field.size /= length;
        for (guint i = 0; i < length; i++, field.offset += field.size) {
            field.name = g_strdup_printf("%s_%u", name, i);
            add_field(spec, field);
        }
        return;
    }
    if (bracket || field.is_indirect || !is_number_size(field.size)) {
        field.kind = FIELD_TEXT;
        field.is_bytes = !is_char;
    } else if (field.size == 8 &&
               (g_str_has_prefix(declaration, "int ") || g_str_has_prefix(declaration, "pid_t "))) {
        /* A system call's arguments are stored as whole registers, and called unsigned. */
        field.kind = FIELD_SIGNED;
        field.size = 4;
    }
    field.name = g_strdup(name);
    add_field(spec, field);
}

bool tracepoint_parse_format(const char *format, EventSpec *spec)
{
    spec->kind = EVENT_TRACEPOINT;
    /* Those that use __perf_task() in the kernel's source. */
    spec->crosses_threads = g_str_has_prefix(spec->name, "sched:sched_wak") ||
                            g_str_has_prefix(spec->name, "sched:sched_stat_");
    g_auto(GStrv) lines = g_strsplit(format, "\n", -1);
    for (char **line = lines; *line; line++) {
        uint64_t id, offset, size;
        if (g_str_has_prefix(*line, "ID: ") && number_parse(*line + strlen("ID: "), 10, &id))
            event_spec_add_code(spec, PERF_TYPE_TRACEPOINT, NULL)->config[0] = id;
        g_auto(GStrv) parts = g_strsplit_set(g_strchug(*line), ":;", -1);
        if (g_strv_length(parts) == 9 && g_str_equal(parts[0], "field") &&
            number_parse(parts[3], 10, &offset) && number_parse(parts[5], 10, &size)) {
            FieldKind kind = g_str_equal(parts[7], "1") ? FIELD_SIGNED : FIELD_UNSIGNED;
            add_declared(spec, parts[1],
                         (EventField){.kind = kind, .offset = offset, .size = size});
        }
    }
    return spec->codes->len == 1;
}

static void find_in_system(const char *folder, const char *system, const char *glob,
                           GPtrArray *specs)
{
    g_autofree char *path = g_build_filename(folder, system, NULL);
    g_autoptr(GPtrArray) names = folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *format =
            fnmatch(glob, name, 0) == 0 ? folder_read("%s/%s/format", path, name) : NULL;
        g_autofree char *whole_name = g_strconcat(system, ":", name, NULL);
        g_autoptr(EventSpec) spec = event_spec_new(whole_name);
        if (format && tracepoint_parse_format(format, spec))
            g_ptr_array_add(specs, g_steal_pointer(&spec));
    }
}

bool tracepoints_find(const char *pattern, GPtrArray *specs, GError **error)
{
    g_auto(Descriptor) mount = -1;
    g_autofree char *folder = find_events(&mount, error);
    if (!folder)
        return false;
    g_auto(GStrv) globs = g_strsplit(pattern, ":", 2);
    g_autoptr(GPtrArray) systems = folder_list(folder);
    guint count_before = specs->len;
    for (guint i = 0; i < systems->len; i++) {
        /* That system holds ftrace's own records, which perf events do not get. */
        if (globs[1] && fnmatch(globs[0], systems->pdata[i], 0) == 0 &&
            !g_str_equal(systems->pdata[i], "ftrace"))
            find_in_system(folder, systems->pdata[i], globs[1], specs);
    }
    return specs->len > count_before ||
           fail(error, ERROR_USAGE, "no event or tracepoint matches '%s'. See 'sonde stat --list'.",
                pattern);
}

static int64_t read_number(Cursor bytes, bool is_signed)
{
    uint64_t number = 0;
    cursor_copy(&bytes, &number, MIN(bytes.size, sizeof number));
    unsigned unused_bits = bytes.size && bytes.size < 8 ? 64 - 8 * bytes.size : 0;
    return is_signed ? (int64_t)(number << unused_bits) >> unused_bits : (int64_t)number;
}

static void add_bytes(GByteArray *fields, Cursor bytes)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    while (cursor_remaining(&bytes))
        g_string_append_printf(digits, "%02x", cursor_u8(&bytes));
    fields_add_text(fields, digits->str, digits->len);
}

static Cursor slice_at(Cursor record, uint64_t offset, uint64_t size)
{
    cursor_seek(&record, offset);
    return cursor_slice(&record, size);
}

void tracepoint_read_fields(const EventSpec *spec, Cursor record, GByteArray *fields)
{
    for (guint i = 0; i < spec->fields->len; i++) {
        const EventField *field = &g_array_index(spec->fields, EventField, i);
        /* An array without a length takes the rest of the record. */
        Cursor bytes = slice_at(record, field->offset,
                                field->size ? field->size : record.size - field->offset);
        if (field->is_indirect) {
            uint32_t place = cursor_u32(&bytes); /* a size, above an offset */
            uint32_t origin = field->is_relative ? field->offset + field->size : 0;
            bytes = slice_at(record, origin + (place & 0xffff), place >> 16);
        }
        if (field->is_bytes)
            add_bytes(fields, bytes);
        else if (field->kind == FIELD_TEXT)
            fields_add_text(fields, (const char *)bytes.data, bytes.size);
        else
            fields_add_number(fields, read_number(bytes, field->kind == FIELD_SIGNED));
    }
}
