#include <fcntl.h>

#include "../unit.h"
#include "unwind/flow.h"

#define FIRST_ADDRESS 0x10000000

static void assert_paints_only_the_gap(const FrameIndex *frames, const uint8_t *bytes, size_t size)
{
    g_autoptr(GArray) stubs = g_array_new(FALSE, FALSE, sizeof(ImageRange));
    ImageRange text = {cursor_over(bytes, size), FIRST_ADDRESS};
    Gap gap = {text, &text, frames, stubs};
    g_autoptr(Canvas) canvas = canvas_new();
    canvas->start = FIRST_ADDRESS;
    canvas->end = FIRST_ADDRESS + UNWIND_CHUNK_BYTES;
    flow_paint(canvas, &gap);
    flow_paint_entry_point(canvas, &gap);
    for (size_t i = size; i < size + 32; i++)
        g_assert_cmpint(canvas->cells[i], ==, 0);
}

TEST(flow, copes_with_random_and_spliced_code)
{
    g_autoptr(Image) image = image_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), NULL);
    g_autoptr(FrameIndex) frames = frame_index_new(image);
    ImageRange own;
    g_assert_true(image_section(image, ".text", &own));

    for (int i = 0; i < 600; i++) {
        size_t size = 4 * g_test_rand_int_range(1, 1000);
        g_autofree uint8_t *bytes = g_malloc(size);
        const uint8_t *source = own.bytes.data;
        for (size_t j = 0; j < size; j++) {
            if (j % 4 == 0 && g_test_rand_int_range(0, 20) == 0)
                source = own.bytes.data + (g_test_rand_int_range(0, own.bytes.size - size) & ~3);
            bytes[j] = i % 3 ? source[j] : g_test_rand_int();
        }
        assert_paints_only_the_gap(frames, bytes, size);
    }
}
