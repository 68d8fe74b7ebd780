/* A source that brings a roster's changes to the task registry, in their order among events. Since
 * such a run has no end, it also has the shared caches tidied. */
#pragma once

#include "capture/source.h"

Source *members_source_new(Capture *capture);
