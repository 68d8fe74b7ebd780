/* The unit tests' main(). It also serves as the worker process that the code under test starts. */
#include "unit.h"

#include "recorder/services.h"

typedef struct {
    char *path;
    GTestFunc function;
} UnitTest;

static GArray *tests;

void unit_register(const char *group, const char *name, GTestFunc function)
{
    if (!tests)
        tests = g_array_new(FALSE, FALSE, sizeof(UnitTest));
    UnitTest test = {g_strdup_printf("/%s/%s", group, name), function};
    g_array_append_val(tests, test);
}

int main(int argc, char **argv)
{
    if (services_requested(argc, argv))
        return services_run(argv);

    g_test_init(&argc, &argv, NULL);
    for (guint i = 0; i < tests->len; i++) {
        const UnitTest *test = &g_array_index(tests, UnitTest, i);
        g_test_add_func(test->path, test->function);
    }
    return g_test_run();
}
