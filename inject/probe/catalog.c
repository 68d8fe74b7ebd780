#include "probe/catalog.h"

#include <string.h>
#include <sys/mman.h>

/* Marks a site whose value is being written. Its number still reads as 0. */
#define SITE_CLAIMED (UINT64_C(1) << 32)

/* The index holds probes and texts, and is never more than half full. A slot has the high bits of
 * a hash, which stand for the whole key, above a probe's number or a text's offset. */
#define TEXT_LIMIT PROBE_LIMIT
#define INDEX_SLOTS (4 * PROBE_LIMIT)
#define VALUE_MASK (PROBE_TEXT_SIZE - UINT64_C(1))

ProbeChannel *catalog_channel;
static uint64_t *index_slots;
static uint32_t last_probe, variant_count, text_count, text_used = 1;

static uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t hash_text(const char *text, size_t length)
{
    uint64_t hash = hash_word(1, length + 2), word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | (uint8_t)text[length - 1];
    return hash_word(hash_word(hash, word), 0);
}

static uint64_t *index_slot(uint64_t position)
{
    return &shared_load(index_slots)[position % INDEX_SLOTS];
}

static uint32_t index_find(uint64_t hash)
{
    for (uint64_t position = hash;; position++) {
        uint64_t slot = shared_acquire(*index_slot(position));
        if (!slot || (slot ^ hash) <= VALUE_MASK)
            return slot & VALUE_MASK;
    }
}

/* Gives the value that the key ends up with, since another thread may be first. */
static uint32_t index_add(uint64_t hash, uint32_t value)
{
    for (uint64_t position = hash;; position++) {
        uint64_t slot = 0;
        if (__atomic_compare_exchange_n(index_slot(position), &slot, (hash & ~VALUE_MASK) | value,
                                        false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return value;
        if ((slot ^ hash) <= VALUE_MASK)
            return slot & VALUE_MASK;
    }
}

/* Adds to a counter unless that would pass `limit`. Gives the new value, or 0. */
static uint32_t take(uint32_t *counter, uint32_t amount, uint32_t limit)
{
    uint32_t before = shared_load(*counter);
    do {
        if (before + amount > limit)
            return 0;
    } while (!__atomic_compare_exchange_n(counter, &before, before + amount, true, __ATOMIC_RELAXED,
                                          __ATOMIC_RELAXED));
    return before + amount;
}

static bool set_up(void)
{
    if (shared_acquire(index_slots))
        return true;
    ProbeChannel *channel = (ProbeChannel *)channel_map();
    uint64_t *slots = channel ? channel_allocate(INDEX_SLOTS * sizeof *slots) : NULL;
    if (!slots)
        return false;
    shared_store(catalog_channel, channel);
    uint64_t *no_slots = NULL;
    if (!__atomic_compare_exchange_n(&index_slots, &no_slots, slots, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        munmap(slots, INDEX_SLOTS * sizeof *slots);
    return true;
}

/* The text's offset in the channel; 0 if there is no room. */
static uint32_t add_text(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    uint64_t hash = hash_text(text, length);
    uint32_t offset = index_find(hash);
    if (offset || !take(&text_count, 1, TEXT_LIMIT))
        return offset;
    uint32_t end = take(&text_used, length + 1, PROBE_TEXT_SIZE);
    if (!end)
        return 0;
    offset = end - length - 1;
    memcpy(catalog_shared()->text + offset, text, length);
    return index_add(hash, offset);
}

static uint64_t hash_entry(const ProbeEntry *entry, uint32_t traits)
{
    uint64_t words[sizeof *entry / sizeof(uint64_t)], hash = traits;
    memcpy(words, entry, sizeof words);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        hash = hash_word(hash, words[i]);
    return hash_word(hash, 0);
}

static uint32_t refuse(void)
{
    ring_count_unplaced();
    return 0;
}

static uint32_t add_entry(uint64_t hash, ProbeEntry entry)
{
    uint32_t probe = index_find(hash);
    if (probe)
        return probe;
    bool has_texts = entry.file && (entry.name || entry.kind == ENTRY_FUNCTION);
    probe = has_texts ? take(&last_probe, 1, PROBE_LIMIT - 1) : 0;
    if (!probe)
        return refuse();
    uint32_t kind = entry.kind;
    entry.kind = ENTRY_UNFINISHED;
    catalog_shared()->entries[probe] = entry;
    shared_release(catalog_shared()->entries[probe].kind, kind);
    shared_release(catalog_shared()->last_probe, probe);
    return index_add(hash, probe);
}

static ProbeEntry entry_of(const sonde_site *site, const char *name, int64_t value)
{
    ProbeEntry entry = {.kind = site->traits & SONDE_IS_BRANCH_    ? ENTRY_BRANCH
                                : site->traits & SONDE_IS_CASE_    ? ENTRY_CASE
                                : site->traits & SONDE_IS_COUNTER_ ? ENTRY_COUNTER
                                                                   : ENTRY_SPAN,
                        .level = site->level,
                        .line = site->line,
                        .name = add_text(name, PROBE_NAME_LIMIT),
                        .file = add_text(site->file, PROBE_PATH_LIMIT)};
    if (site->traits & SONDE_DEADLINE_)
        entry.deadline_ns = value;
    if (site->traits & SONDE_SAMPLED_)
        entry.sample_period = value;
    return entry;
}

static uint32_t add_site(const sonde_site *site, int64_t value)
{
    ProbeEntry entry = entry_of(site, site->name, value);
    return add_entry(hash_entry(&entry, site->traits), entry);
}

/* A probe that differs from its site's first by what was passed at run time. Past the limit, all
 * of a site's further variants are one, with the site's own name and no deadline. */
static uint32_t add_variant(const sonde_site *site, uint32_t first, const char *name, int64_t value)
{
    uint64_t hash = hash_text(name, strnlen(name, PROBE_NAME_LIMIT));
    hash = hash_word(hash_word(hash_word(hash, first), value), 0);
    uint32_t probe = index_find(hash);
    if (probe)
        return probe;
    if (take(&variant_count, 1, PROBE_VARIANT_LIMIT))
        return add_entry(hash, entry_of(site, name, value));
    shared_store(catalog_shared()->variants_refused, 1);
    return add_site(site, 0);
}

uint32_t catalog_describe_site(sonde_site *site, int64_t value)
{
    uint32_t probe = catalog_known_site(site);
    if (catalog_is_first_value(site, probe, value))
        return probe;
    if (probe)
        return add_variant(site, probe, site->name, value);
    probe = set_up() ? add_site(site, value) : refuse();
    uint64_t unclaimed = 0;
    if (probe &&
        __atomic_compare_exchange_n(&site->private_state[SITE_PROBE], &unclaimed, SITE_CLAIMED,
                                    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        site->private_state[SITE_VALUE] = value;
        shared_release(site->private_state[SITE_PROBE], probe);
    }
    return probe;
}

uint32_t catalog_describe_named(sonde_site *site, const char *text)
{
    uint32_t first = catalog_site(site, 0);
    return first && text ? add_variant(site, first, text, 0) : first;
}

uint32_t catalog_describe_function(const char *path, uint64_t inode, uint64_t file_offset)
{
    if (!set_up())
        return refuse();
    ProbeEntry entry = {.kind = ENTRY_FUNCTION,
                        .file = add_text(path, PROBE_PATH_LIMIT),
                        .file_offset = file_offset,
                        .inode = inode};
    return add_entry(hash_entry(&entry, 0), entry);
}

void catalog_inherit(Channel *child, const Channel *parent)
{
    ProbeChannel *to = (ProbeChannel *)child;
    const ProbeChannel *from = (const ProbeChannel *)parent;
    memcpy(to->controls, from->controls, (last_probe + 1) * sizeof *to->controls);
    memcpy(to->entries, from->entries, (last_probe + 1) * sizeof *to->entries);
    memcpy(to->text, from->text, text_used);
    to->last_probe = last_probe;
}
