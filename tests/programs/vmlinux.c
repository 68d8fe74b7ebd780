/* Stands in for a kernel's image: one long function with an inlined one, OFFSET bytes after _stext.
 * It is never run. */
#ifndef OFFSET
#define OFFSET 0
#endif
#define TEXT(number) #number
#define SKIP(size_bytes) ".skip " TEXT(size_bytes)

__asm__(".text; .globl _stext; _stext: " SKIP(OFFSET));

__attribute__((always_inline)) static inline void inlined(void)
{
    __asm__ volatile(SKIP(4096));
}

void planted(void)
{
    inlined();
}
