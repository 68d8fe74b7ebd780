/* A channel is the memory through which one injected library in one process reaches the recorder:
 * a sparse, size-sealed memfd. Neither side trusts what it reads there.
 *
 * Each thread writes a ring: a chain of blocks from the channel's pool, which the recorder gives
 * back as it reads. The lowest free block is always taken, so memory is touched only as far as the
 * recorder lags, and one busy thread can use all that idle ones do not.
 *
 * The target holds a shared flock() on the memfd, which its mapping keeps until exit or exec. */
#pragma once

#include <stdint.h>

#include "wire/ticks.h"

/* The last digit is the version of everything in this file. */
#define CHANNEL_MAGIC UINT64_C(0x736f6e6465630001)

#define CHANNEL_RINGS 4096
#define CHANNEL_BLOCKS 8192
#define BLOCK_WORDS 2047
#define CHANNEL_SETTINGS 4

/* The memfd keeps out of the way of programs that count on which descriptors they get. */
#define CHANNEL_LOWEST_DESCRIPTOR 100

/* Shared memory is read once, and published in order. */
#define shared_load(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define shared_store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define shared_acquire(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define shared_release(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* What a recorder tells a target. A launched one finds it in its environment, in hexadecimal. */
typedef struct {
    /* The recording thread's id. It is a robust futex, so the kernel clears it if that dies. */
    uint32_t owner;
    uint32_t tick_source;
    uint32_t settings[CHANNEL_SETTINGS]; /* the library's own; all zero means off */
    uint64_t address;                    /* names the recorder's abstract socket */
    uint64_t token;                      /* shows that the sender was told of that socket */
} Invitation;

#define CHANNEL_OWNER_MASK 0x3fffffffu

/* All that exists until something is recorded. */
typedef struct {
    uint64_t magic;
    Invitation invitation;
    int32_t pid;                                   /* as the target sees it */
    int32_t map_errno;                             /* why the target could not map the rest */
    uint64_t dropped __attribute__((aligned(64))); /* records that had no ring to go to */
    char process_name[16];
} ChannelHeader;

/* Blocks are numbered from 1 in links, where 0 is none. */
typedef struct {
    uint32_t used; /* words; final once there is a next block */
    uint32_t next;
    uint64_t words[BLOCK_WORDS];
} Block;

typedef enum {
    RING_UNUSED = 0,
    RING_OPEN = 1,
    RING_CLOSED = 2, /* its thread has ended; the recorder frees it */
} RingState;

typedef struct {
    uint32_t state;
    int32_t tid; /* as the target sees it */
    char thread_name[16];
    int64_t opened_ns;
    uint32_t first_block; /* the oldest one not given back; the recorder advances it */
    uint32_t side_block;  /* one more block, for the library's own use */
    uint64_t dropped;     /* records, in all */
    uint64_t drop_ticks;  /* when the latest run of drops began */
} __attribute__((aligned(64))) Ring;

/* A library's own shared data follows this. */
typedef struct {
    ChannelHeader header;
    /* The target sets bits, and the recorder clears them. */
    uint64_t rings_taken[CHANNEL_RINGS / 64] __attribute__((aligned(64)));
    uint64_t blocks_taken[CHANNEL_BLOCKS / 64];
    Ring rings[CHANNEL_RINGS];
    Block blocks[CHANNEL_BLOCKS] __attribute__((aligned(4096)));
} Channel;

_Static_assert(sizeof(Invitation) == 40 && sizeof(Ring) == 64 && sizeof(Block) == 16384,
               "the channel's layout changes only with CHANNEL_MAGIC");

/* A record is one word, and up to seven more. From its lowest bit, the first word has a type (4
 * bits), how many words follow (3), a subject such as a probe (17), and the time's low bits (40).
 */
#define RECORD_MAX_EXTRA 7
#define RECORD_SUBJECT_BITS 17
#define RECORD_SUBJECTS (1u << RECORD_SUBJECT_BITS)
#define RECORD_TICK_BITS 40

enum {
    RECORD_EPOCH = 1, /* the time's high bits, from here on; each block starts with one */
    RECORD_GAP = 2,   /* records were dropped before this: Ring.dropped, Ring.drop_ticks */
    RECORD_FIRST_OWN_TYPE = 4,
};

static inline uint64_t record_word(unsigned type, unsigned extra, uint32_t subject, uint64_t ticks)
{
    return type | extra << 4 | (uint64_t)subject << 7 | ticks << (64 - RECORD_TICK_BITS);
}

static inline uint32_t record_subject(uint64_t word)
{
    return (word >> 7) % RECORD_SUBJECTS;
}

static inline uint64_t record_low_ticks(uint64_t word)
{
    return word >> (64 - RECORD_TICK_BITS);
}

/* The recorder's socket: an abstract name, which is a NUL and then these bytes. */
#define CHANNEL_ADDRESS_SIZE (6 + 16)

static inline void channel_address(uint64_t address, char name[CHANNEL_ADDRESS_SIZE])
{
    __builtin_memcpy(name, "sonde-", 6);
    for (int digit = 0; digit < 16; digit++)
        name[6 + digit] = "0123456789abcdef"[address >> 4 * digit & 15];
}
