/* What about the machine shapes a program's timing, kept with every recording. */
#pragma once

#include "model/sink.h"

/* Gives the sink those properties of docs/recording.md that this machine has. */
void environment_describe(Sink *sink);
