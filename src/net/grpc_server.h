/* A gRPC server on the event loop, in plaintext or TLS. The process must survive SIGPIPE. */
#pragma once

#include "net/grpc_session.h"
#include "net/tls.h"

#define GRPC_MAX_CONNECTIONS 4096

struct event_base;
struct grpc_server;

/* `address` is as in net/listen.h, and `tls` NULL for plaintext. `service` must outlive the server. */
int grpc_server_start(struct event_base *base, const char *address, const struct tls_files *tls,
                      struct grpc_service *service, struct grpc_server **out, struct err *err);
/* In plaintext, on a listening socket that it takes. */
struct grpc_server *grpc_server_on(struct event_base *base, int listener, struct grpc_service *service);
/* Asks again about each call whose handler said -EINPROGRESS. */
void grpc_server_wake(struct grpc_server *server);
/* The numeric HOST:PORT that was bound. */
const char *grpc_server_address(const struct grpc_server *server);
/* Stops listening, and sends each client away (GOAWAY). Calls that have begun, or cross it, are answered. */
void grpc_server_drain(struct grpc_server *server);
bool grpc_server_drained(const struct grpc_server *server);
/* Says goodbye to each client, so that calls which crossed it are known to be safe to retry. */
void grpc_server_free(struct grpc_server *server);
