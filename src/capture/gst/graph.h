/* The elements, links and streams that one process has now. What ends is freed, so memory follows
 * the pipelines' size and not their history. The sink hears of every change. */
#pragma once

#include "capture/gst/lane.h"
#include "capture/gst/rows.h"

typedef struct {
    int64_t buffers; /* each is 0 for no limit */
    int64_t size_bytes;
    int64_t span_ns;
    bool is_leaky;
} QueueLimits;

/* What an element that keeps to the clock waits for. */
typedef struct {
    bool is_synchronised;
    bool is_playing;
    int64_t playing_ns; /* since when */
    int64_t base_ns;    /* when running time was 0; 0 if unknown */
    int64_t latency_ns;
    int64_t offset_ns;
} Timing;

typedef struct Node Node;
struct Node {
    Element element; /* it owns the strings */
    int references;
    bool has_news;  /* for the sink */
    Node *pipeline; /* its outermost bin, with a reference; NULL if it has none */
    GTree *properties;
    GPtrArray *lanes;       /* PadLane */
    GHashTable *stream_ids; /* of those that start here, by name */
    Timing timing;
    uint32_t interruptions; /* counts changes of state and flushes */
    int64_t interrupted_ns; /* the last of those */
    int64_t output_ns;      /* when a buffer last left it, or its last call returned */
    uint32_t output_thread_id;
    QueueLimits limits;
    QueueLevel level; /* as it has been since its start; that is 0 while no stream runs */
};

typedef struct {
    PadLink link; /* it owns the strings */
    int references;
    Node *from;
    Node *to;
    bool is_used;
    bool has_carried;       /* a buffer */
    bool has_varied;        /* its frame rate has changed since then */
    PadLane *lane;          /* the receiver's */
    int32_t number;         /* 3 for src_3; otherwise -1 */
    uint32_t stream_id;     /* of the stream that starts on it, once there is one */
    uint32_t interruptions; /* the sender's and its pipeline's, at the last buffer */
    int64_t segment_pts_ns;
    int64_t segment_running_ns;
    int64_t segment_rate; /* in millionths; 0 if there is no running time */
} Edge;

typedef struct {
    MediaStream stream; /* it owns the name */
    Node *node;
    bool is_batch;
} Flow;

typedef struct {
    Rows *rows;
    int32_t pid;
    uint32_t wants;
    bool has_joined_late; /* so elements may hold buffers that were not seen to arrive */
    GHashTable *nodes;    /* by address */
    GHashTable *flows;    /* by id */
    GPtrArray *changed;   /* nodes with news, each with a reference */
    Edge **edges;         /* by slot */
} Graph;

void graph_init(Graph *graph, Rows *rows, int32_t pid);
void graph_clear(Graph *graph, int64_t end_ns);

Node *graph_node(const Graph *graph, uint64_t address); /* or NULL */

/* Copies its kind, flags, name and factory. One that is known moves to `bin`, which may be NULL. */
void graph_add_node(Graph *graph, uint64_t address, const Element *element, Node *bin);
void graph_end_node(Graph *graph, uint64_t address, int64_t end_ns);

/* Has the sink told again of a node, by the next graph_flush(). */
void graph_note_change(Graph *graph, Node *node);
void graph_flush(Graph *graph);

void graph_link(Graph *graph, uint32_t slot, Node *from, const char *from_pad, Node *to,
                const char *to_pad);
void graph_unlink(Graph *graph, uint32_t slot);
void graph_set_caps(Graph *graph, Edge *edge, const char *caps);
void edge_unref(Graph *graph, Edge *edge);

/* The id of the stream that starts on a link. */
uint32_t graph_stream_of(Graph *graph, Edge *edge, bool is_batch);

/* Notes the first batch that a stream goes into, and by which pad. */
void graph_join_stream(Graph *graph, uint32_t stream_id, uint32_t batch_id, int32_t number);
