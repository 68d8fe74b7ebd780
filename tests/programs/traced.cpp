/* Throws through traced functions: 3 of 9 calls end in an exception. */
#include <stdexcept>

namespace work
{
volatile int sink;

__attribute__((noinline)) void check(int value)
{
    if (value % 3 == 0)
        throw std::runtime_error("planted");
    sink = value;
}

__attribute__((noinline)) void guard(int value)
{
    try {
        check(value);
    } catch (const std::exception &) {
        sink = -1;
    }
}
} // namespace work

int main()
{
    for (int i = 0; i < 9; i++)
        work::guard(i + (work::sink > 99));
}
