/* Where slicerun's own files are: PREFIX/bin/slicerun, and the rest in PREFIX/lib/slicerun. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define INSTALL_CACHE "lib/slicerun/libslicerun_cache.so"
#define INSTALL_PROBE "lib/slicerun/slicerun-probe"
#define INSTALL_REPAIRS "lib/slicerun/python/slicerun/_repairs/table.json"
#define INSTALL_TRACER "lib/slicerun/libslicerun_trace.so"

struct install {
    const char *prefix;
    const char *executable;
    const char *boot;     /* the Python entry point */
    const char *plugin;   /* the virtual TPU */
    const char *executor; /* the library of its executor */
    const char *preload;  /* the virtual host */
    const char *probe;    /* the program that opens a real or virtual TPU */
    const char *tracer;
};

/* Only the executable is known to exist. */
int install_find(struct arena *arena, struct install *install, struct error *err);

int install_check_file(const char *path, struct error *err);
