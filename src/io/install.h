/* Where slicerun's own files are: PREFIX/bin/slicerun, and the rest in PREFIX/lib/slicerun. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct install {
    const char *prefix;
    const char *executable;
    const char *boot;    /* the Python entry point */
    const char *plugin;  /* the virtual TPU */
    const char *preload; /* the virtual host */
};

/* Only the executable is known to exist. */
int install_find(struct arena *arena, struct install *install, struct error *err);

int install_check_file(const char *path, struct error *err);
