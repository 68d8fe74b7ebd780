/* trampoline() has a frame record but no CFI, and drops its arguments as it returns, as an
 * interpreter's code does. x86-64 only. */
#include "planted.h"

void trampoline(long argument_count);

PLANTED void leaf(void)
{
    SPIN(100);
}

__asm__(".text\n"
        ".type trampoline, @function\n"
        "trampoline:\n"
        "    push %rbp\n"
        "    mov %rsp, %rbp\n"
        "    push %rdi\n"
        "    push %rdi\n"
        "    call leaf\n"
        "    mov -8(%rbp), %rdi\n"
        "    leave\n"
        "    pop %rcx\n"
        "    lea (%rsp, %rdi, 8), %rsp\n"
        "    push %rcx\n"
        "    ret\n"
        ".size trampoline, . - trampoline\n");

int main(void)
{
    trampoline(0);
    return 0;
}
