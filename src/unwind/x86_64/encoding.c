/* The format is in Intel's Software Developer's Manual, volume 2, chapter 2 and appendix A. */
#include "unwind/x86_64/encoding.h"

#define MAX_INSTRUCTION_BYTES 15

/* What follows each opcode, sixteen opcodes to a line:
 *   .  nothing            m  ModRM               x  invalid       p  it is a prefix
 *   b  8 bits             B  ModRM and 8 bits    w  16 bits       e  24 bits
 *   z  16 or 32 bits      Z  ModRM and the same  d  32 bits       D  ModRM and 32 bits
 *   v  16, 32 or 64 bits  o  an address          t  ModRM, and an immediate if it is TEST */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbddxb...."
                                     "p.pp..tt......mm";
/* Moves of control and debug registers (20 to 23) have a ModRM that never names memory. */
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "bbbbxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";
/* In the other maps all opcodes have one form. 5 and 6 are AVX512-FP16's, and 8 to 10 XOP's. */
static const char map_forms[] = "xxmBxmmxBmD";

static void read_vector_prefix(Cursor *code, uint8_t escape, Encoding *encoding)
{
    uint8_t first = cursor_u8(code);
    encoding->is_vector = true;
    encoding->rex = (uint8_t)~first >> 5 & (escape == 0xc5 ? 4 : 7);
    encoding->map = escape == 0xc5 ? 1 : first & (escape == 0x62 ? 0x07 : 0x1f);
    cursor_take(code, escape == 0xc5 ? 0 : escape == 0x62 ? 2 : 1);
    encoding->opcode = cursor_u8(code);
}

/* Returns the form. */
static char read_opcode(Cursor *code, uint8_t byte, Encoding *encoding)
{
    Cursor ahead = *code;
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 ||
        (byte == 0x8f && (cursor_u8(&ahead) & 0x1f) >= 8)) {
        read_vector_prefix(code, byte, encoding);
    } else if (byte == 0x0f) {
        byte = cursor_u8(code);
        encoding->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        encoding->opcode = encoding->map == 1 ? byte : cursor_u8(code);
    } else {
        encoding->opcode = byte;
        return one_byte_forms[byte];
    }
    if (encoding->map == 1)
        return two_byte_forms[encoding->opcode];
    return encoding->map < sizeof map_forms - 1 ? map_forms[encoding->map] : 'x';
}

static void read_operands(Cursor *code, Encoding *encoding)
{
    uint8_t modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
    uint8_t high_base = (encoding->rex & 1) << 3;
    encoding->reg = (modrm >> 3 & 7) | (encoding->rex & 4) << 1;
    encoding->rm = base | high_base;
    encoding->has_memory = mode != 3;
    if (mode == 3)
        return;

    bool has_index = false;
    encoding->is_pc_relative = mode == 0 && base == 5;
    if (base == 4) {
        uint8_t sib = cursor_u8(code);
        has_index = (sib >> 3 & 7) != 4 || encoding->rex & 2;
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != 5;
    if (mode == 1)
        encoding->displacement = (int32_t)(cursor_u8(code) ^ 0x80) - 0x80;
    else if (mode == 2 || !has_base)
        encoding->displacement = (int32_t)cursor_u32(code);
    if (has_base && !has_index)
        encoding->base = base | high_base;
}

static int64_t read_immediate(Cursor *code, char form, const Encoding *encoding,
                              bool has_short_address)
{
    if (form == 't' && (encoding->reg & 7) < 2)
        form = encoding->opcode & 1 ? 'z' : 'b';
    if (form == 'v' || form == 'o') {
        if (form == 'v' ? encoding->is_wide : !has_short_address)
            return (int64_t)cursor_u64(code);
        form = form == 'v' ? 'z' : 'd';
    }
    switch (form) {
    case 'b':
    case 'B':
        return (int8_t)cursor_u8(code);
    case 'e':
        cursor_take(code, 3);
        return 0;
    case 'w':
        return cursor_u16(code);
    case 'z':
    case 'Z':
        return encoding->is_narrow && !encoding->is_wide ? (int16_t)cursor_u16(code)
                                                         : (int32_t)cursor_u32(code);
    case 'd':
    case 'D':
        return (int32_t)cursor_u32(code);
    default:
        return 0;
    }
}

bool encoding_read(Cursor *code, Encoding *encoding)
{
    *encoding = (Encoding){.base = ENCODING_NO_BASE};
    size_t limit = code->position + MAX_INSTRUCTION_BYTES;
    bool has_short_address = false, has_repne = false;
    uint8_t byte;
    while (one_byte_forms[byte = cursor_u8(code)] == 'p' && code->position < limit) {
        encoding->rex = byte >> 4 == 4 ? byte : 0;
        encoding->is_narrow |= byte == 0x66;
        has_short_address |= byte == 0x67;
        has_repne |= byte == 0xf2;
    }
    encoding->is_wide = encoding->rex & 8;

    char form = read_opcode(code, byte, encoding);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'D' || form == 't')
        read_operands(code, encoding);
    /* AMD's EXTRQ and INSERTQ, with two bytes of immediates, share their opcode with VMREAD. */
    if (encoding->map == 1 && encoding->opcode == 0x78 && (encoding->is_narrow || has_repne))
        form = 'w';
    encoding->immediate = read_immediate(code, form, encoding, has_short_address);
    return form != 'x' && form != 'p' && !code->failed && code->position <= limit;
}
