/* Counts of each IRQ and softirq on each CPU. Most never fire, so a series starts when its count
 * first grows, with one reading of zero for all the time before. */
#pragma once

#include "capture/system/round.h"

typedef struct InterruptTable InterruptTable;

/* `kind` is SUBJECT_IRQ or SUBJECT_SOFTIRQ. */
InterruptTable *interrupt_table_new(SubjectKind kind);
void interrupt_table_free(InterruptTable *table);

void interrupt_table_read(InterruptTable *table, Round *round);
