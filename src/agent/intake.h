/* The digester's sink: it sums what a recorder gives it into the window that each event belongs to.
 * Any thread may call it. */
#pragma once

#include "agent/cast.h"
#include "agent/pipeline_figures.h"
#include "agent/remarks.h"
#include "agent/settings.h"
#include "agent/sums.h"

typedef struct {
    Sink sink;
    AgentSettings *settings;

    GMutex lock;    /* over what follows */
    int64_t end_ns; /* of the window */
    Sums *window;
    Sums *later;
    GArray *readings; /* Reading */
    PipelineFigures *pipelines;
    Cast *cast;
    Remarks *remarks;
} Intake;

/* Until the first turn, every event is a later one. */
Intake *intake_new(AgentSettings *settings);
void intake_free(Intake *intake);

/* Hands over the window's sums, and starts one that ends at `end_ns`. */
Sums *intake_turn(Intake *intake, int64_t end_ns);
