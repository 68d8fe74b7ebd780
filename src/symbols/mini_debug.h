/* MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, with the symbols that .dynsym lacks.
 */
#pragma once

#include "elf/image.h"

/* A new image, or NULL if there is none or it is damaged. */
Image *mini_debug_open(Image *binary);
