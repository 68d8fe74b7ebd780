/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The few kernel fields that the programs read. libbpf finds their offsets when it loads them, so
 * the build needs no kernel's BTF. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "unwind/arch.h"
#include "wire/bpf.h"

#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct vm_struct {
    unsigned int nr_pages;
};

struct thread_struct {
#ifdef ARCH_X86_64
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct pt_regs {
    unsigned long sp;
};

struct sigset {
    unsigned long sig[1];
};

struct uprobe_task {
    unsigned long vaddr;
    unsigned long xol_vaddr;
};

struct task_struct {
    void *stack;
    unsigned int flags;
    struct mm_struct *mm;
    unsigned in_execve : 1;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long nvcsw;
    __u64 start_time;
    __u64 self_exec_id;
    unsigned long sas_ss_sp;
    unsigned long sas_ss_size;
    struct vm_struct *stack_vm_area;
    struct uprobe_task *utask;
    struct task_struct *parent; /* its tracer, if it has one */
    struct sigset blocked;
    struct thread_struct thread;
};

#pragma clang attribute pop

const volatile BpfSettings settings = {0};

/* Keeps the compiler from reasoning away a bound that the verifier needs to see. */
#define opaque(variable) __asm__ volatile("" : "+r"(variable))
