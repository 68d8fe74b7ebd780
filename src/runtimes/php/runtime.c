#include "runtimes/loops.h"
#include "runtimes/php/function.h"
#include "runtimes/php/layouts.h"

#define VERSION_PREFIX "X-Powered-By: PHP/"

/* In RuntimeFacts.data. Its addresses are link-time ones. */
typedef struct SCRIPT_OVERLAY {
    PhpProcess process;
    Loop loop;
} PhpFacts;

/* Each built-in extension holds the build's id, such as "API20220829,NTS". */
static const PhpLayout *find_layout(const Inspected *binary)
{
    for (size_t i = 0; i < G_N_ELEMENTS(php_layouts); i++) {
        g_autofree char *id = g_strdup_printf("API%u,NTS", php_layouts[i].api);
        if (inspected_find_text(binary, id))
            return &php_layouts[i];
    }
    return NULL;
}

static void refuse_version(RuntimeFacts *facts)
{
    g_autoptr(GString) known = g_string_new("this sonde knows only");
    for (size_t i = 0; i < G_N_ELEMENTS(php_layouts); i++)
        g_string_append_printf(known, "%s %u.%u", i ? "," : "", php_layouts[i].major,
                               php_layouts[i].minor);
    g_strlcpy(facts->refusal, known->str, sizeof facts->refusal);
}

static bool inspect(const Inspected *binary, RuntimeFacts *facts)
{
    InspectedSymbol globals = inspected_symbol(binary, "executor_globals");
    if (!globals.name && !inspected_symbol(binary, "executor_globals_id").name)
        return false;
    InspectedSymbol loop = inspected_symbol(binary, "execute_ex");
    uint64_t header = inspected_find_text(binary, VERSION_PREFIX);
    Cursor version = inspected_bytes(binary, header + strlen(VERSION_PREFIX));
    g_snprintf(facts->version, sizeof facts->version, "PHP %s",
               header ? cursor_string(&version) : "of no known version");

    const PhpLayout *layout = find_layout(binary);
    if (!globals.name)
        g_strlcpy(facts->refusal, "it is a thread-safe (ZTS) build", sizeof facts->refusal);
    else if (!layout || !loop.name)
        refuse_version(facts);
    else
        *(PhpFacts *)facts->data =
            (PhpFacts){{globals.address, *layout},
                       loop_at(binary, (CodeRange){loop.address, loop.address + loop.size_bytes})};
    return true;
}

static void attach(RuntimeInstance *instance)
{
    PhpProcess *process = (PhpProcess *)instance->process.data;
    *process = ((const PhpFacts *)instance->facts->data)->process;
    process->globals += instance->load_bias;
}

static void place(const RuntimeInstance *instance, const ScriptStacks *stacks, uint32_t *hosts)
{
    loop_place_frames(&((const PhpFacts *)instance->facts->data)->loop, instance->load_bias, stacks,
                      hosts);
}

static bool is_running(const RuntimeInstance *instance, const ScriptStacks *stacks)
{
    const Loop *loop = &((const PhpFacts *)instance->facts->data)->loop;
    return loop_find_call(loop, instance->load_bias, stacks, 0) < stacks->native_count;
}

const Runtime php_runtime = {
    .name = "php",
    .language = LANGUAGE_PHP,
    .files = (const char *const[]){"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*", NULL},
    .functions = (const char *const[]){"execute_ex", "zend_*", "ZEND_*", NULL},
    .inspect = inspect,
    .attach = attach,
    .read_function = php_read_function,
    .name_frame = php_name_frame,
    .place = place,
    .is_running = is_running,
};
