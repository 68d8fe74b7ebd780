#include "capture/sched/own_frames.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_OWN_FRAMES 8

static void look_up(SchedulerText *text)
{
    text->was_looked_up = true;
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return;
    char line[1024];
    while (fgets(line, sizeof line, symbols)) {
        if (g_str_has_suffix(line, " __sched_text_start\n"))
            text->start = strtoull(line, NULL, 16);
        if (g_str_has_suffix(line, " __sched_text_end\n")) {
            text->end = strtoull(line, NULL, 16);
            break;
        }
    }
    (void)fclose(symbols);
}

void own_frames_drop(SchedulerText *text, Stack *stack)
{
    if (!text->was_looked_up)
        look_up(text);
    for (size_t i = 0; i < MIN(stack->frame_count, MAX_OWN_FRAMES); i++) {
        const Frame *frame = &stack->frames[i];
        if (frame->binary->kind == BINARY_KERNEL && frame->offset >= text->start &&
            frame->offset < text->end) {
            stack->frames += i;
            stack->frame_count -= i;
            return;
        }
    }
}
