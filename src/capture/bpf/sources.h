/* The bpf back end's sources. This is the folder's only header for outsiders; absent.c stands in
 * for it in a build without BPF. */
#pragma once

#include "capture/backend.h"
#include "capture/sampling.h"

#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Whether the kernel takes the programs that sample. It runs none. Errors are as below. */
bool bpf_try(GError **error);

/* Loads the programs, sets capture->bpf and drains their ring. An error's message is a phrase that
 * says why not; it is ERROR_INPUT only for a bad BTF file. */
Source *bpf_session_new(Capture *capture, const BackendOptions *options, GError **error);

/* A timer on each CPU runs a program that unwinds targets in the kernel. */
Source *bpf_sampler_new(Capture *capture, const SamplingOptions *options, GError **error);

/* Off-CPU time and the scheduler's timeline. Borrows the options. */
Source *bpf_scheduler_new(Capture *capture, const SchedOptions *options, GError **error);
