/* Splits an x86-64 instruction into its fields, without knowing what it does. */
#pragma once

#include "base/cursor.h"

#define ENCODING_NO_BASE 0xff

/* Registers go by their numbers in the encoding, from 0 to 15. */
typedef struct {
    uint8_t map; /* 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
    uint8_t opcode;
    uint8_t rex;
    bool is_vector;  /* VEX, EVEX or XOP */
    bool is_wide;    /* 64-bit operands */
    bool is_narrow;  /* prefix 66 */
    bool has_memory; /* ModRM names memory, not `rm` */
    bool is_pc_relative;
    uint8_t reg;
    uint8_t rm;
    uint8_t base; /* ENCODING_NO_BASE unless the address is just base + displacement */
    int32_t displacement;
    int64_t immediate;
} Encoding;

/* Moves the cursor past the instruction. False if there is none. */
bool encoding_read(Cursor *code, Encoding *encoding);
