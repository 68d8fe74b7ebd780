#include "model/system_call.h"

#include <errno.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* The build lists these from the system's headers. */
static const char *const call_names[] = {
#define SYSTEM_CALL(name) [SYS_##name] = #name,
#define SYSTEM_ERROR(name)
#include "system_names.h"
#undef SYSTEM_CALL
#undef SYSTEM_ERROR
};

static const char *const error_names[] = {
#define SYSTEM_CALL(name)
#define SYSTEM_ERROR(name) [name] = #name,
#include "system_names.h"
    /* The kernel's own, for a call that a signal interrupted. It may then start again. */
    [512] = "ERESTARTSYS",
    [513] = "ERESTARTNOINTR",
    [514] = "ERESTARTNOHAND",
    [516] = "ERESTART_RESTARTBLOCK",
};

const char *system_call_name(int64_t number)
{
    return (uint64_t)number < G_N_ELEMENTS(call_names) ? call_names[number] : NULL;
}

const char *system_error_name(int64_t error)
{
    return (uint64_t)error < G_N_ELEMENTS(error_names) ? error_names[error] : NULL;
}

#define REQUEST(name)                                                                              \
    {                                                                                              \
        (uint32_t)(name), #name                                                                    \
    }

/* These have the same numbers on x86-64 and arm64. */
static const struct {
    uint32_t request;
    const char *name;
} requests[] = {
    REQUEST(TCGETS),          REQUEST(TCSETS),           REQUEST(TCSETSW),
    REQUEST(TCFLSH),          REQUEST(TIOCGWINSZ),       REQUEST(TIOCGPGRP),
    REQUEST(FIONREAD),        REQUEST(FIONBIO),          REQUEST(FIOCLEX),
    REQUEST(VIDIOC_QBUF),     REQUEST(VIDIOC_DQBUF),     REQUEST(VIDIOC_DQEVENT),
    REQUEST(VIDIOC_STREAMON), REQUEST(VIDIOC_STREAMOFF), REQUEST(VIDIOC_REQBUFS),
    REQUEST(VIDIOC_S_FMT),    REQUEST(VIDIOC_S_CTRL),    REQUEST(VIDIOC_S_EXT_CTRLS),
};

char *ioctl_request_name(uint32_t request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        if (requests[i].request == request)
            return g_strdup(requests[i].name);
    }
    static const char *const directions[] = {"", "W", "R", "WR"};
    if (!_IOC_DIR(request) || !g_ascii_isalnum(_IOC_TYPE(request)))
        return g_strdup_printf("0x%x", request);
    return g_strdup_printf("0x%x _IO%s('%c', %u, %u)", request, directions[_IOC_DIR(request)],
                           (char)_IOC_TYPE(request), _IOC_NR(request), _IOC_SIZE(request));
}
