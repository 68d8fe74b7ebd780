// Two instances of one template take 75% and 25% of the time, the first through inlined calls.
#include "planted.h"

namespace geometry
{
template <int Sides> struct Polygon {
    PLANTED static void measure()
    {
        SPIN(Sides * 2);
    }
};

__attribute__((always_inline)) inline void inlined_inner()
{
    Polygon<9>::measure();
    STAY();
}

__attribute__((always_inline)) inline void inlined_outer()
{
    inlined_inner();
    STAY();
}

struct Scene {
    PLANTED void draw()
    {
        inlined_outer();
        Polygon<3>::measure();
        STAY();
    }
};
} // namespace geometry

int main()
{
    for (int round = 0; round < 10; round++)
        geometry::Scene().draw();
    return 0;
}
