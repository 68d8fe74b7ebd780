#include "symbols/disassembly.h"

#include <capstone/capstone.h>
#include <dlfcn.h>

#include "symbols/protocol.h"
#include "unwind/x86_64/encoding.h"

#define MAX_FUNCTION_BYTES (1 << 20)
#define ARM64_INSTRUCTION_BYTES 4

#ifdef SONDE_LINKS_CAPSTONE
#define FUNCTION(name) name

bool has_disassembler(void)
{
    return true;
}
#else
#define FUNCTION(name) ((__typeof__(name) *)dlsym(library, #name))

static void *library;

/* Linking the library would relocate 3 MB of its tables in Sonde and in each worker. */
bool has_disassembler(void)
{
    if (!library)
        library = dlopen("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), RTLD_NOW);
    return library != NULL;
}
#endif

typedef struct {
    Resolver *resolver;
    bool is_x86;
    csh handle;
    cs_insn *instruction;
    uint64_t start;
    uint64_t end;
} Disassembler;

/* A direct jump's or call's last operand. */
static bool branch_target(const Disassembler *disassembler, uint64_t *target)
{
    const cs_insn *instruction = disassembler->instruction;
    if (!FUNCTION(cs_insn_group)(disassembler->handle, instruction, CS_GRP_BRANCH_RELATIVE))
        return false;
    const char *operand = g_strrstr(instruction->op_str, "0x");
    *target = operand ? g_ascii_strtoull(operand, NULL, 16) : 0;
    return operand != NULL;
}

static void describe(const Disassembler *disassembler, GString *text)
{
    const cs_insn *instruction = disassembler->instruction;
    g_string_printf(text, *instruction->op_str ? "%-7s %s" : "%s%s", instruction->mnemonic,
                    instruction->op_str);
    uint64_t target;
    if (!branch_target(disassembler, &target) ||
        (target > disassembler->start && target < disassembler->end))
        return;
    FrameNaming naming = resolver_name(disassembler->resolver, target, false);
    if (naming.level >= NAMING_SYMBOL)
        g_string_append_printf(text, " <%s>", naming.names[naming.name_count - 1].function);
}

/* Capstone lacks the newest extensions. Their lengths keep what follows them aligned. */
static size_t describe_unknown(const Disassembler *disassembler, Cursor code, GString *text)
{
    const uint8_t *bytes = code.data + code.position;
    size_t start = code.position, size = MIN(ARM64_INSTRUCTION_BYTES, cursor_remaining(&code));
    if (disassembler->is_x86)
        size = encoding_read(&code, &(Encoding){0}) ? code.position - start : 1;
    g_string_assign(text, ".byte  ");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, " %02x", bytes[i]);
    return size;
}

static void put_instructions(const Disassembler *disassembler, Cursor code, GByteArray *reply)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (cursor_remaining(&code)) {
        uint64_t address = disassembler->start + code.position, next = address;
        const uint8_t *bytes = code.data + code.position;
        size_t left = cursor_remaining(&code);
        if (FUNCTION(cs_disasm_iter)(disassembler->handle, &bytes, &left, &next,
                                     disassembler->instruction))
            describe(disassembler, text);
        else
            next = address + describe_unknown(disassembler, code, text);
        protocol_put(reply, uint64_t, address);
        protocol_put(reply, uint8_t, next - address);
        protocol_put_text(reply, text->str);
        cursor_take(&code, next - address);
    }
}

void disassemble_function(Resolver *resolver, uint64_t address, GByteArray *reply)
{
    const Image *image = resolver_binary(resolver);
    uint16_t machine = image ? image_header(image)->e_machine : EM_NONE;
    Disassembler disassembler = {.resolver = resolver, .is_x86 = machine == EM_X86_64};
    ImageRange code;
    if ((machine != EM_X86_64 && machine != EM_AARCH64) || !has_disassembler() ||
        !resolver_bounds(resolver, address, &disassembler.start, &disassembler.end) ||
        disassembler.end - disassembler.start > MAX_FUNCTION_BYTES ||
        !image_at(image, disassembler.start, &code) ||
        FUNCTION(cs_open)(disassembler.is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                          disassembler.is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                          &disassembler.handle) != CS_ERR_OK)
        return;
    FUNCTION(cs_option)(disassembler.handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (disassembler.is_x86)
        FUNCTION(cs_option)(disassembler.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    disassembler.instruction = FUNCTION(cs_malloc)(disassembler.handle);
    put_instructions(&disassembler,
                     cursor_slice(&code.bytes, disassembler.end - disassembler.start), reply);
    FUNCTION(cs_free)(disassembler.instruction, 1);
    FUNCTION(cs_close)(&disassembler.handle);
}
