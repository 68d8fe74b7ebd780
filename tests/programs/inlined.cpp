// Spends its time in functions that are inlined into shapes::measure<int>. GCC gives the one in the
// anonymous namespace no linkage name.
#include "planted.h"

namespace shapes
{
namespace
{
struct Ruler {
    __attribute__((always_inline)) static void lay()
    {
        SPIN(60);
    }
};
} // namespace

struct Square {
    __attribute__((always_inline)) static void area(int)
    {
        Ruler::lay();
    }
};

template <typename Side> PLANTED void measure(Side side)
{
    Square::area(side);
}
} // namespace shapes

int main(int argc, char **)
{
    shapes::measure(argc);
    STAY();
    return 0;
}
