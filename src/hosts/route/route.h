/* How to reach a host's agent. Local, virtual and ssh hosts differ in nothing else. */
#pragma once

#include "base/env.h"
#include "io/install.h"
#include "io/login.h"

#include <sys/types.h>

/* bundle.c */

struct bundle {
    const struct install *install;
    struct strings files; /* relative to the prefix */
    const char *hash;     /* of every name and byte; it names the folder on the host */
    int archive_fd;
};

int bundle_create(struct arena *arena, const struct install *install, struct bundle *bundle,
                  struct error *err);

/* A new descriptor at the start of a tar archive, which is made on first use; or -1. */
int bundle_open_archive(struct bundle *bundle, struct error *err);

/* route.c */

struct route {
    const char *name;    /* the host as the user knows it */
    int worker;          /* and its number, in the whole slice */
    struct strings argv; /* runs the agent, with its stream as standard input and output */
    struct env edits;

    bool is_remote; /* the rest is set only then */
    const struct login *login;
    struct bundle *bundle;
    struct strings install_argv; /* unpacks the bundle from standard input */
};

/* Why a route ended before its agent spoke. */
struct route_failure {
    enum { ROUTE_FAILED, ROUTE_DENIED, ROUTE_TRY_AGAIN, ROUTE_NEEDS_BUNDLE } verdict;
    const char *text;
    const char *hint; /* or NULL */
};

struct route route_local(struct arena *arena, const struct install *install, const char *name,
                         struct env edits, bool uses_sudo);

struct stream {
    pid_t pid;
    int read_fd;
    int write_fd;
    int messages_fd; /* a file that collects the program's standard error */
};

enum route_purpose { FOR_AGENT, FOR_INSTALL };

/* A stream that installs says nothing, and ends when it is done. */
int route_open(const struct route *route, enum route_purpose purpose, struct stream *stream,
               struct error *err);

/* Call it once the two ends are closed. Waits up to `patience_ms` for the program and then kills
 * it. Returns its exit status, and appends what it had to say. */
int stream_finish(struct stream *stream, int patience_ms, struct buf *messages);

/* copies.c */

#define COPIES_FOLDER "/.cache/slicerun" /* in the home folder */

/* If this executable is such a copy, marks it as in use until the process ends, and removes the
 * other copies that are beyond the bounds. An agent whose copy is damaged exits here, before it
 * has spoken, so that its launcher sends the copy again. */
void copies_tend(bool is_agent);
