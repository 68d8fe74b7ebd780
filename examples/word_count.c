/* Counts the words of a made-up text, three ways. It is a program to profile: the flame graph shows
 * at a glance what each way costs, with the functions that the compiler inlined. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_COUNT = 200000,
    WORD_BYTES = 8,
    VOCABULARY = 2000,
    TABLE_SLOTS = 4096,
};

typedef char Word[WORD_BYTES];

static Word text[WORD_COUNT];

static void write_text(void)
{
    uint32_t state = 1;
    for (size_t i = 0; i < WORD_COUNT; i++) {
        state = state * 1664525 + 1013904223;
        snprintf(text[i], WORD_BYTES, "w%u", (state >> 8) % VOCABULARY);
    }
}

static bool is_same_word(const char *first, const char *second)
{
    while (*first && *first == *second) {
        first++;
        second++;
    }
    return *first == *second;
}

static size_t count_by_searching(void)
{
    static const char *seen[VOCABULARY];
    size_t count = 0;
    for (size_t i = 0; i < WORD_COUNT; i++) {
        size_t at = 0;
        while (at < count && !is_same_word(seen[at], text[i]))
            at++;
        if (at == count)
            seen[count++] = text[i];
    }
    return count;
}

static int compare_words(const void *first, const void *second)
{
    return strcmp(first, second);
}

static size_t count_by_sorting(void)
{
    static Word sorted[WORD_COUNT];
    memcpy(sorted, text, sizeof text);
    qsort(sorted, WORD_COUNT, sizeof(Word), compare_words);
    size_t count = 1;
    for (size_t i = 1; i < WORD_COUNT; i++)
        count += !is_same_word(sorted[i - 1], sorted[i]);
    return count;
}

static uint32_t hash_word(const char *word)
{
    uint32_t hash = 0;
    for (; *word; word++)
        hash = hash * 131 + (uint8_t)*word;
    return hash;
}

static size_t count_by_hashing(void)
{
    const char *slots[TABLE_SLOTS] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < WORD_COUNT; i++) {
        size_t at = hash_word(text[i]) % TABLE_SLOTS;
        while (slots[at] && !is_same_word(slots[at], text[i]))
            at = (at + 1) % TABLE_SLOTS;
        count += !slots[at];
        slots[at] = text[i];
    }
    return count;
}

int main(void)
{
    write_text();
    printf("%zu distinct words by searching\n", count_by_searching());
    printf("%zu distinct words by sorting\n", count_by_sorting());
    printf("%zu distinct words by hashing\n", count_by_hashing());
    return 0;
}
