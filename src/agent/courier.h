/* An outlet to a server. It keeps each digest in a spool on disk until a thread of its own has
 * delivered it, so neither an outage nor kill -9 loses one. It writes the log and keeps the health.
 *
 * A parcel may be delivered again, after a lost answer or a crash, and out of order. One that keeps
 * failing while others pass is set aside: it stays in the spool, and is tried ever more rarely. */
#pragma once

#include "agent/outlet.h"
#include "net/http.h"

typedef struct {
    uint64_t id; /* random, and the same at each attempt, even after a restart */
    Digest *digest;
    const int *cancelled; /* for HttpRequest */
} Parcel;

/* The domain of an error that no retry can cure. The parcel is dropped. */
#define COURIER_HOPELESS g_quark_from_static_string("courier-hopeless")

typedef struct {
    const char *name;  /* static: "clickhouse". The spool is DIR/spool/NAME */
    const char *title; /* static, for the log: "ClickHouse" */
    /* Runs on the courier's thread. True once the server has it all. The same fault should give the
     * same message, which the log then does not repeat. */
    bool (*deliver)(void *data, const Parcel *parcel, GError **error);
    GDestroyNotify free_data;
    /* NULL takes all. A digest with nothing to send would pass, and seem to end an outage. */
    bool (*has_use_for)(const Digest *digest);
} CourierRoute;

/* Takes `data`, even if it fails. Keeps nothing of its other arguments. */
Outlet *courier_new(const CourierRoute *route, void *data, const char *data_path,
                    int64_t spool_bytes, GError **error);

/* It borrows from the settings. */
static inline HttpAccess courier_access(const RemoteSettings *remote)
{
    return (HttpAccess){
        .user = remote->user,
        .password_file = remote->password_file,
        .token_file = remote->token_file,
        .ca_file = remote->ca_file,
    };
}
