/* The executable and its Python files, as they are copied to a host. */
#pragma once

#include "io/install.h"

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
