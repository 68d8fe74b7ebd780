/* Prints the length of the x86-64 instruction in each 32 bytes of its input, or 0. */
#include <stdio.h>

#include "unwind/x86_64/encoding.h"

int main(void)
{
    uint8_t slot[32];
    while (fread(slot, sizeof slot, 1, stdin) == 1) {
        Cursor code = cursor_over(slot, sizeof slot);
        printf("%zu\n", encoding_read(&code, &(Encoding){0}) ? code.position : 0);
    }
    return 0;
}
