/* The kernel functions that --trace 'kernel:GLOB' matches, and their kprobes. */
#pragma once

#include "capture/trace/plan.h"
#include "model/sink.h"

typedef struct KernelFunctions KernelFunctions;

/* Fails if the kernel has no kprobes, or if a pattern matches nothing or they match too much. */
KernelFunctions *kernel_functions_new(const char *const *patterns, GError **error);

/* Adds its events to `fds`, for the caller to close. */
void kernel_functions_free(KernelFunctions *functions, GArray *fds);

guint kernel_functions_count(const KernelFunctions *functions);

void kernel_functions_attach(KernelFunctions *functions, int entry_program_fd,
                             int return_program_fd, Sink *sink);

/* The function whose entry probe reports this address, or NULL. */
Function *kernel_functions_find(const KernelFunctions *functions, uint64_t address);

void kernel_functions_detach(KernelFunctions *functions, Function *function, Sink *sink);
