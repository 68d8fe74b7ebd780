/* Tells a process's container and pod from the names of its cgroups. */
#pragma once

#include <glib.h>

/* It owns its strings, which are NULL where there is none. */
typedef struct {
    char *id; /* its first 12 digits; for LXC, its name */
    char *pod_uid;
} Container;

/* From the text of /proc/PID/cgroup. Of nested containers, it gives the innermost. */
Container container_parse(const char *cgroups);
void container_clear(Container *container);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Container, container_clear)

/* A new string, or NULL. `folder` is the kubelet's /var/log/pods. */
char *container_find_pod_name(const char *folder, const char *pod_uid);
