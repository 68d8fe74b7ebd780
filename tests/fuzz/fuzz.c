#include "fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "store/collector.h"

/* A new collector costs more than most inputs do, and an old one keeps every name. */
#define INPUTS_PER_COLLECTOR 256

Sink *fuzz_sink(void)
{
    static Collector *collector;
    static unsigned input_count;
    if (collector) {
        g_autoptr(GArray) new_frames = NULL;
        g_byte_array_unref(collector_take(collector, &new_frames));
    }
    if (input_count++ % INPUTS_PER_COLLECTOR == 0) {
        g_clear_pointer(&collector, collector_free);
        collector = collector_new();
    }
    return collector_sink(collector);
}

int fuzz_file(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    ssize_t written = pwrite(fd, data, size, 0);
    g_assert_cmpint(written, ==, (ssize_t)size);
    return fd;
}
