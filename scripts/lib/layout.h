/* For the files that scripts/generate-layouts compiles to assembly. Each value becomes a line
 * there, so that no program has to run on the machine that it describes. */
#pragma once

#include <stddef.h>

#define VALUE(field, value) __asm__ volatile("\nlayout " #field " %c0" : : "i"((long)(value)))
#define MEMBER(field, type, member) VALUE(field, offsetof(type, member))
#define END_OF(field, type, member) VALUE(field, offsetof(type, member) + sizeof((type *)0)->member)
