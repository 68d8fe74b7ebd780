/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The kernel's copy of mappings and unwind tables, which kernel_tables.c fills as code runs. */
#pragma once

#include "capture/bpf/kernel.bpf.h"

#define RULE_CACHE_BITS 13
#define RULE_NUMBER_BITS 15
_Static_assert(UNWIND_MAX_RULES == 1 << RULE_NUMBER_BITS, "a cache entry holds a rule's number");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_MAX_PROCESSES);
    __type(key, uint32_t);
    __type(value, BpfProcess);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_MAX_CHUNKS);
    __type(key, uint64_t);
    __type(value, BpfChunk);
} chunks SEC(".maps");

/* Each of these is one large value, so that a search looks it up once and then only indexes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, BPF_MAX_ROWS * sizeof(UnwindRow));
} rows SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, UNWIND_MAX_RULES * sizeof(UnwindRule));
} rules SEC(".maps");

/* Return addresses recur, and a hit here costs one cache line where a search costs about eight.
 * The rule for a place in a file never changes, so nothing goes stale; and the place and its rule's
 * number share one word, so all CPUs can share the entries without a lock. */
volatile uint64_t rule_cache[1 << RULE_CACHE_BITS];

/* The number of the rule at a file offset, or -1 if its chunk is not loaded. */
__noinline int search_rule(uint32_t binary_id, uint64_t offset)
{
    uint64_t key = (uint64_t)binary_id << 32 | offset >> UNWIND_CHUNK_BITS;
    const BpfChunk *chunk = bpf_map_lookup_elem(&chunks, &key);
    const UnwindRow *table = bpf_map_lookup_elem(&rows, &(uint32_t){0});
    if (!chunk || !table)
        return -1;

    /* By arithmetic, not branches, of which the verifier would follow every combination. */
    uint64_t low = chunk->first_row, count = chunk->row_count;
    for (int i = 0; i < UNWIND_CHUNK_BITS && count > 1; i++) {
        uint64_t half = count / 2;
        int64_t distance = (int64_t)(uint16_t)offset - table[(low + half) % BPF_MAX_ROWS].offset;
        opaque(distance);
        low += half & ~(distance >> 63);
        count -= half;
    }
    return table[low % BPF_MAX_ROWS].rule;
}

static __always_inline int find_rule_number(uint32_t binary_id, uint64_t offset, bool may_recur)
{
    if (!may_recur || offset >> 32 || binary_id >> (32 - RULE_NUMBER_BITS))
        return search_rule(binary_id, offset);

    uint64_t place = (uint64_t)binary_id << 32 | offset;
    uint64_t index = place * 0x9e3779b97f4a7c15 >> (64 - RULE_CACHE_BITS);
    uint64_t entry = rule_cache[index];
    if (entry >> RULE_NUMBER_BITS == place)
        return entry % UNWIND_MAX_RULES;
    int number = search_rule(binary_id, offset);
    if (number >= 0)
        rule_cache[index] = place << RULE_NUMBER_BITS | number % UNWIND_MAX_RULES;
    return number;
}

/* NULL if it is not loaded. Generated code has rule 0, which follows the frame pointer. */
static __always_inline const UnwindRule *find_rule(uint32_t binary_id, uint64_t offset,
                                                   bool may_recur)
{
    int number = binary_id ? find_rule_number(binary_id, offset, may_recur) : 0;
    const UnwindRule *table = bpf_map_lookup_elem(&rules, &(uint32_t){0});
    return number < 0 || !table ? NULL : &table[(uint32_t)number % UNWIND_MAX_RULES];
}

/* Copies out the mapping that holds `address`, if the host has told us of it. */
static __always_inline bool find_mapping(uint32_t pid, uint64_t identity, uint64_t address,
                                         BpfMapping *mapping)
{
    const BpfProcess *process = bpf_map_lookup_elem(&processes, &pid);
    if (!process || process->identity != identity)
        return false;

    uint64_t low = 0, count = process->mapping_count;
    for (int i = 0; 1 << i < BPF_MAX_MAPPINGS && count > 1; i++) {
        uint64_t half = count / 2;
        int64_t distance =
            (int64_t)(address - process->mappings[(low + half) % BPF_MAX_MAPPINGS].start);
        opaque(distance);
        low += half & ~(distance >> 63);
        count -= half;
    }
    *mapping = process->mappings[low % BPF_MAX_MAPPINGS];
    return address >= mapping->start && address < mapping->end;
}
