/* The worker that reads symbols, DWARF and perf maps. It answers symbols/client.h. */
#pragma once

#include "symbols/protocol.h"

int symbols_service_run(void);
