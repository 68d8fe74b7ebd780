/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Every runtime's NAME_walk_step(), for the BPF programs and for the host. */
#pragma once

#include "runtimes/list.h"
#include "runtimes/lua/walker.h"
#include "runtimes/luajit/walker.h"
#include "runtimes/php/walker.h"
#include "runtimes/python/walker.h"
#include "runtimes/v8/walker.h"
