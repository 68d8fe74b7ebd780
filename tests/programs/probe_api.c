/* Uses every macro of sonde.h, in the places where one may stand. It is both C99 and C++11, and
 * prints how many arguments were evaluated. */
#include <sonde.h>
#include <stdio.h>

static int evaluations;

static int once(int value)
{
    evaluations++;
    return value;
}

inline int inlined(int value)
{
    SONDE_SCOPE("inlined");
    return SONDE_BRANCH("inlined-branch", value > 0);
}
extern int inlined(int value);

#ifdef __cplusplus
#include <memory>

enum class Colour {
    red,
    green
};

template <typename Value> struct Holder {
    static Value pass(Value value)
    {
        SONDE_SCOPE("template");
        SONDE_SCOPE("template-again");
        return SONDE_CASE("template-case", value);
    }
};

static bool language_features_work()
{
    std::unique_ptr<int> owner(new int(1));
    try {
        SONDE_SCOPE("thrown");
        throw 1;
    } catch (int) {
        [] { SONDE_SCOPE("lambda"); }();
    }
    return Holder<Colour>::pass(Colour::green) == Colour::green && Holder<long>::pass(1) == 1 &&
           SONDE_BRANCH("owner", owner);
}
#else
static int language_features_work(void)
{
    return 1;
}
#endif

static void scopes(void)
{
    SONDE_SCOPE(__func__);
    SONDE_SCOPE_L(1, "level-1");
    SONDE_SCOPE_L(2, "level-2");
    SONDE_SCOPE_SAMPLED("sampled", once(1));
    SONDE_SCOPE_ARG("argument", once(-7));
    SONDE_SCOPE_NAMED(once(1) ? "named" : "");
    SONDE_DEADLINE("deadline", once(2000000));
}

static void explicit_spans(void)
{
    sonde_span spans[] = {
        SONDE_BEGIN("begin"),
        SONDE_BEGIN_L(1, "begin-level-1"),
        SONDE_BEGIN_ASYNC("async"),
    };
    for (int i = 3; i--;)
        SONDE_END(spans[once(i)]);
    SONDE_END(SONDE_BEGIN_ARG("begin-argument", once(0)));
    SONDE_END(SONDE_BEGIN_NAMED(once(1) ? "begin-named" : ""));
    SONDE_END(SONDE_BEGIN_DEADLINE("begin-deadline", once(5)));
    SONDE_END(SONDE_BEGIN_ASYNC_ARG("async-argument", once(3)));
    SONDE_END(SONDE_BEGIN_ASYNC_NAMED(once(1) ? "async-named" : ""));
    SONDE_END(SONDE_BEGIN_ASYNC_DEADLINE("async-deadline", once(6)));
}

int main(void)
{
    struct {
        unsigned bits : 3;
    } fields = {5}, *pointer = &fields;
    scopes();
    explicit_spans();
    SONDE_COUNTER("counter", once(-42));
    if (SONDE_BRANCH("branch", once(4) & 4) != 4 || !SONDE_BRANCH("pointer", pointer) ||
        SONDE_CASE("case", SONDE_CASE("inner-case", once(9)) + 1) != 10 ||
        SONDE_CASE("bits", fields.bits) != 5 || !inlined(1) || !language_features_work())
        return 1;
    printf("%d\n", evaluations);
    return 0;
}
