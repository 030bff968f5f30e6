/* How this library stands in front of libc. */
#pragma once

#include "base/compiler.h"

#include <dlfcn.h>

/* Defines libc's `name` under another C name, since headers declare some of these as macros. */
#define WRAPPER(type, name, parameters)                                                            \
    EXPORTED type wrap_##name parameters __asm__(#name);                                           \
    type wrap_##name parameters

#define FIND_NEXT(name)                                                                            \
    static __typeof__(wrap_##name) *_Atomic next;                                                  \
    if (!next)                                                                                     \
    next = (__typeof__(wrap_##name) *)dlsym(RTLD_NEXT, #name)
