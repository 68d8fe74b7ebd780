#include "analysis/why/trips.h"

#include "store/sorted_rows.h"

/* Each bounds the work for one hop, however many frames are under way. */
#define MAX_STAYS_WEIGHED 2048
#define MAX_HOPS_SEARCHED 16384
#define MAX_QUEUES_FOLLOWED 16

/* A buffer's crossing of a link. */
typedef struct {
    int64_t arrival_ns;
    int64_t end_ns; /* of its call */
    int64_t transit_ns;
    int64_t work_ns;
    int64_t origin_ns;
    const Element *sender;
    const Element *receiver;
    const Thread *thread;
    uint32_t flags;
} Hop;

typedef struct {
    int64_t end_ns;
    guint position; /* of the hop into a sink */
} Ending;

struct Trips {
    const Recording *recording;
    GPtrArray *stays;
    GArray *hops;    /* by their arrival */
    GArray *endings; /* by their time */
};

/* A trip that is being cut, from its end. */
typedef struct {
    const Trips *trips;
    int64_t start_ns;
    GArray *legs;        /* the latest first */
    GHashTable *threads; /* by which the frame left each element, of those that have been passed */
} Walk;

static void add_hop(void *hops, const PipelineEvent *event)
{
    const Push *push = &event->row.push;
    Hop hop = {push_arrival_ns(push),
               push->start_ns + push->duration_ns,
               push->transit_ns,
               push->work_ns,
               push->origin_ns,
               event->sender,
               event->receiver,
               event->thread,
               push->flags};
    if (push->count)
        g_array_append_val(hops, hop);
}

Trips *trips_load(const Filter *filter, GError **error)
{
    Trips *trips = g_new(Trips, 1);
    *trips =
        (Trips){filter->recording, occupancy_load(filter, error),
                g_array_new(FALSE, FALSE, sizeof(Hop)), g_array_new(FALSE, FALSE, sizeof(Ending))};
    if (!trips->stays || !pipeline_scan(filter, ROWS_PUSHES, add_hop, trips->hops, error)) {
        trips_free(trips);
        return NULL;
    }
    rows_sort(trips->hops, rows_compare_times);
    for (guint i = 0; i < trips->hops->len; i++) {
        const Hop *hop = &g_array_index(trips->hops, Hop, i);
        if (hop->receiver->kind == ELEMENT_SINK)
            g_array_append_vals(trips->endings, &(Ending){hop->end_ns, i}, 1);
    }
    rows_sort(trips->endings, rows_compare_times);
    return trips;
}

void trips_free(Trips *trips)
{
    g_clear_pointer(&trips->stays, g_ptr_array_unref);
    g_array_unref(trips->hops);
    g_array_unref(trips->endings);
    g_free(trips);
}

static GArray *stays_of(const Trips *trips, const Thread *thread)
{
    return trips->stays->pdata[recording_thread_position(trips->recording, thread)];
}

static void add_leg(Walk *walk, Leg leg)
{
    if (leg.end_ns > leg.start_ns)
        g_array_append_val(walk->legs, leg);
}

/* Behind a tee, a frame also waits for the elements of the branches before its own. Time that no
 * element has is `element`'s. */
static void add_thread_time(Walk *walk, const Thread *thread, const Element *element,
                            int64_t from_ns, int64_t to_ns)
{
    GArray *stays = stays_of(walk->trips, thread);
    for (guint i = rows_first_after(stays, 0, to_ns - 1); i-- && to_ns > from_ns;) {
        const Stay *stay = &g_array_index(stays, Stay, i);
        int64_t start_ns = MAX(stay->start_ns, from_ns), end_ns = MIN(stay->end_ns, to_ns);
        if (end_ns <= from_ns)
            break;
        int64_t due_ns =
            stay->is_clocked ? CLAMP(stay->start_ns + stay->wait_ns, start_ns, end_ns) : start_ns;
        add_leg(walk, (Leg){end_ns, to_ns, LEG_INSIDE, thread->id, .element = element});
        add_leg(walk, (Leg){due_ns, end_ns, LEG_INSIDE, thread->id, .element = stay->element});
        add_leg(walk, (Leg){start_ns, due_ns, LEG_CLOCK, thread->id, .element = stay->element});
        to_ns = start_ns;
    }
    add_leg(walk, (Leg){from_ns, to_ns, LEG_INSIDE, thread->id, .element = element});
}

typedef struct {
    const Element *element;
    int64_t ns;
    int64_t wait_ns;
    bool is_clocked;
} Occupant;

/* The element that had most of a thread for a while; none if the thread was mostly free. */
static Occupant main_occupant(GArray *stays, int64_t from_ns, int64_t to_ns)
{
    g_autoptr(GHashTable) occupants = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Occupant most = {0};
    int64_t all_ns = 0, since_ns = to_ns;
    guint end = rows_first_after(stays, 0, to_ns - 1), first = occupancy_seek(stays, from_ns);
    for (guint i = end; i-- > first && end - i <= MAX_STAYS_WEIGHED;) {
        const Stay *stay = &g_array_index(stays, Stay, i);
        Occupant *occupant = g_hash_table_lookup(occupants, stay->element);
        if (!occupant) {
            occupant = g_new0(Occupant, 1);
            g_hash_table_insert(occupants, (void *)stay->element, occupant);
        }
        since_ns = i == first ? from_ns : stay->start_ns;
        int64_t ns = MIN(stay->end_ns, to_ns) - MAX(stay->start_ns, from_ns);
        *occupant =
            (Occupant){stay->element, occupant->ns + ns, occupant->wait_ns + MIN(stay->wait_ns, ns),
                       occupant->is_clocked || stay->is_clocked};
        all_ns += ns;
        most = occupant->ns >= most.ns ? *occupant : most;
    }
    return 2 * all_ns >= to_ns - since_ns ? most : (Occupant){0};
}

/* A thread that is itself waiting for room in a later queue passes the blame on. */
static void find_obstacle(const Walk *walk, const Thread *thread, Leg *leg)
{
    for (int i = 0; thread && i < MAX_QUEUES_FOLLOWED; i++) {
        Occupant occupant =
            main_occupant(stays_of(walk->trips, thread), leg->start_ns, leg->end_ns);
        bool was_waiting = 2 * occupant.wait_ns > occupant.ns;
        if (!occupant.element || occupant.element == leg->element)
            return;
        leg->obstacle = occupant.element;
        leg->is_obstacle_clocked = was_waiting && occupant.is_clocked;
        thread = was_waiting && !occupant.is_clocked
                     ? g_hash_table_lookup(walk->threads, occupant.element)
                     : NULL;
    }
}

/* By which the frame reached a hop's sender, or NULL. A batch leads back to its oldest frame, which
 * need not be ours. */
static const Hop *hop_before(const Walk *walk, const Hop *hop)
{
    GArray *hops = walk->trips->hops;
    int64_t arrival_ns = hop->arrival_ns - hop->transit_ns;
    bool seeks_own = hop->sender->kind == ELEMENT_AGGREGATOR && hop->origin_ns != walk->start_ns;
    guint first = rows_first_after(hops, 0, (seeks_own ? walk->start_ns : arrival_ns) - 1);
    for (guint i = first; i < MIN(hops->len, first + MAX_HOPS_SEARCHED); i++) {
        const Hop *before = &g_array_index(hops, Hop, i);
        if (before->arrival_ns > (seeks_own ? hop->arrival_ns : arrival_ns) || before == hop)
            break;
        if (before->receiver == hop->sender && (!seeks_own || before->origin_ns == walk->start_ns))
            return before;
    }
    return NULL;
}

/* The frame's time in a hop's sender. */
static void add_transit(Walk *walk, const Hop *hop, const Hop *before, int64_t from_ns)
{
    bool is_outermost = hop->flags & PUSH_OUTERMOST;
    bool is_in_one_call = before && before->thread == hop->thread &&
                          (before->end_ns >= hop->arrival_ns || before->flags & PUSH_PULLED);
    int64_t worked_ns = is_in_one_call ? from_ns : MAX(hop->arrival_ns - hop->work_ns, from_ns);
    add_thread_time(walk, hop->thread, hop->sender, worked_ns, hop->arrival_ns);
    Leg held = {from_ns, worked_ns, LEG_HELD, .element = hop->sender};
    if (is_outermost && held.end_ns > held.start_ns)
        find_obstacle(walk, hop->thread, &held);
    add_leg(walk, held);
    if (is_outermost)
        g_hash_table_insert(walk->threads, (void *)hop->sender, (void *)hop->thread);
}

static const Hop *find_ending(const Trips *trips, int64_t start_ns, int64_t end_ns)
{
    GArray *endings = trips->endings;
    for (guint i = rows_first_after(endings, 0, end_ns);
         i-- && g_array_index(endings, Ending, i).end_ns == end_ns;) {
        const Hop *hop =
            &g_array_index(trips->hops, Hop, g_array_index(endings, Ending, i).position);
        if (hop->origin_ns == start_ns && hop->arrival_ns >= start_ns)
            return hop;
    }
    return NULL;
}

GArray *trips_cut(const Trips *trips, int64_t start_ns, int64_t end_ns)
{
    const Hop *hop = find_ending(trips, start_ns, end_ns);
    if (!hop)
        return NULL;
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    Walk walk = {trips, start_ns, g_array_new(FALSE, FALSE, sizeof(Leg)), threads};
    add_thread_time(&walk, hop->thread, hop->receiver, hop->arrival_ns, end_ns);
    while (hop && hop->arrival_ns > start_ns) {
        const Hop *before = hop->transit_ns >= 0 ? hop_before(&walk, hop) : NULL;
        add_transit(&walk, hop, before, before ? MAX(before->arrival_ns, start_ns) : start_ns);
        hop = before;
    }
    rows_sort(walk.legs, rows_compare_times);
    return walk.legs;
}
