/* How this library stands in front of libc. */
#pragma once

#include "base/compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>

/* Defines libc's `name` under another C name, since headers declare some of these as macros. */
#define WRAPPER(type, name, parameters)                                                            \
    EXPORTED type wrap_##name parameters __asm__(#name);                                           \
    type wrap_##name parameters

#define FIND_NEXT(name)                                                                            \
    static __typeof__(wrap_##name) *_Atomic next;                                                  \
    if (!next)                                                                                     \
    next = (__typeof__(wrap_##name) *)dlsym(RTLD_NEXT, #name)

/* Calls libc's with `where` in the place of `path`. That expression may use `room`. */
#define WRAP_PATH_AS(type, name, parameters, arguments, where)                                     \
    WRAPPER(type, name, parameters)                                                                \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        char room[PATH_MAX];                                                                       \
        path = where;                                                                              \
        return next arguments;                                                                     \
    }

/* The same for one that takes `flags`, and then perhaps a `mode`. */
#define WRAP_OPEN_AS(name, parameters, arguments, where)                                           \
    WRAPPER(int, name, parameters)                                                                 \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                     \
        mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                                         \
        va_end(rest);                                                                              \
        char room[PATH_MAX];                                                                       \
        path = where;                                                                              \
        return next arguments;                                                                     \
    }
