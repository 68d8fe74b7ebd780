/* The worker service that finds hotspot_symbols in libjvm.so; capture/java/jvms.c is its client.
 *
 * A request is empty, with the file's descriptor. The reply has a word for each symbol: what to add
 * to the bias of a mapping of the file's code. It is empty if the file lacks any. */
#pragma once

#define JVM_SERVICE "jvm"

int jvm_service_run(void);
