// Spends 57% of its time in an operator and 38% in code inlined into another function, each over
// 20 calls. It prints its arguments, so that a test can see that they survived a shell.
#include <cstdio>
#include <ctime>

static inline __attribute__((always_inline)) void burn(int share)
{
    for (clock_t end = clock() + share * CLOCKS_PER_SEC / 5000; clock() < end;) {
        for (volatile int i = 0; i < 20000;)
            i = i + 1;
    }
}

namespace shapes
{
struct Matrix {
    __attribute__((noipa)) void operator*(int share)
    {
        burn(share);
    }
    __attribute__((noipa)) void operator*=(int share)
    {
        burn(share);
    }
};
} // namespace shapes

__attribute__((noipa)) static void decode()
{
    burn(38);
}

int main(int argc, char **argv)
{
    shapes::Matrix matrix;
    for (int turn = 0; turn < 20; turn++) {
        matrix * 57;
        decode();
        matrix *= 5;
    }
    for (int i = 1; i < argc; i++)
        std::printf("[%s]", argv[i]);
}
