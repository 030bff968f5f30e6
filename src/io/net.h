/* Listening sockets. The TCP ones are for loopback addresses only. */
#pragma once

#include "base/error.h"

/* Listens on a port that the kernel picks. Returns the descriptor, or -1. */
int net_listen_tcp(const char *address, int *port, struct error *err);
int net_listen_unix(const char *path, struct error *err);

/* A port that is free on every address of this machine just now, or -1. */
int net_free_port(struct error *err);
