#include "analysis/why/trip_split.h"

#include "base/text.h"

GArray *turn_legs(const Inquiry *inquiry, const Turn *turn)
{
    const Trips *trips = inquiry->evidence->trips;
    return trips && turn->flags & SPAN_ASYNC ? trips_cut(trips, turn->start_ns, turn->end_ns)
                                             : NULL;
}

static const char *label_of(Inquiry *inquiry, const Element *element)
{
    g_autofree char *name = text_printable(element->name);
    const char *label = intern_printf(inquiry->strings, "element %s", name);
    g_hash_table_add(inquiry->element_labels, (char *)label);
    return label;
}

static Blame blame_wait(Inquiry *inquiry, const Leg *leg)
{
    const char *label = label_of(inquiry, leg->element);
    if (leg->kind == LEG_CLOCK)
        return (Blame){SITUATION_CLOCK, intern_printf(inquiry->strings, "%s, for the clock", label),
                       NULL};
    if (!leg->obstacle)
        return (Blame){leg->element->kind == ELEMENT_QUEUE ? SITUATION_QUEUE_UNSERVED
                                                           : SITUATION_HELD,
                       label, NULL};
    return (Blame){leg->is_obstacle_clocked ? SITUATION_QUEUED_EARLY : SITUATION_QUEUED,
                   intern_printf(inquiry->strings, "%s, behind %s%s", label + strlen("element "),
                                 label_of(inquiry, leg->obstacle),
                                 leg->is_obstacle_clocked ? ", which waits for the clock" : ""),
                   NULL};
}

static const char *within(Inquiry *inquiry, const char *culprit, Situation situation,
                          const char *label)
{
    if (situation == SITUATION_UNRECORDED)
        return intern_printf(inquiry->strings, "somewhere in %s", label);
    return culprit ? intern_printf(inquiry->strings, "%s, in %s", culprit, label) : NULL;
}

static void add_inside(Inquiry *inquiry, const Leg *leg, Split *split)
{
    const char *label = label_of(inquiry, leg->element);
    Turn turn = leg_turn(leg);
    g_auto(Split) inner = {0};
    split_turn(inquiry, &turn, &inner);
    for (Cause cause = 0; cause < CAUSE_COUNT; cause++) {
        for (guint i = 0; i < ledger_length(&inner.causes[cause]); i++) {
            const Entry *entry = inner.causes[cause].entries->pdata[i];
            Blame blame = {entry->situation, within(inquiry, entry->name, entry->situation, label),
                           entry->family ? within(inquiry, entry->family, entry->situation, label)
                                         : NULL};
            split_charge(split, blame, &entry->slice, entry->ns, entry->count);
        }
        split->doubt_ns[cause] = MAX(split->doubt_ns[cause], inner.doubt_ns[cause]);
    }
    ledger_add(&split->spans, label, inner.causes[CAUSE_RUNNING].ns, 0);
    split->is_opaque |= inner.is_opaque;
}

void split_trip(Inquiry *inquiry, const GArray *legs, Split *split)
{
    split->is_trip = true;
    for (guint i = 0; i < legs->len; i++) {
        const Leg *leg = &g_array_index(legs, Leg, i);
        Slice slice = {.start_ns = leg->start_ns, .end_ns = leg->end_ns};
        if (leg->kind == LEG_INSIDE)
            add_inside(inquiry, leg, split);
        else
            split_charge(split, blame_wait(inquiry, leg), &slice, leg->end_ns - leg->start_ns, 0);
    }
}

void split_trip_timeline(Inquiry *inquiry, const GArray *legs, GArray *steps)
{
    for (guint i = 0; i < legs->len; i++) {
        const Leg *leg = &g_array_index(legs, Leg, i);
        Turn turn = leg_turn(leg);
        if (leg->kind == LEG_INSIDE)
            split_timeline(inquiry, &turn, steps);
        else
            g_array_append_vals(steps,
                                &(Step){leg->start_ns, leg->end_ns,
                                        leg->kind == LEG_CLOCK ? CAUSE_SLEEP : CAUSE_QUEUE},
                                1);
    }
}
