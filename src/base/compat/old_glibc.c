/* Lets the libraries and the probe run on hosts whose glibc is older than the one that built them.
 *
 * The linker takes each function's newest version, though the old one is still there and does the
 * same. cmake/old_glibc.cmake has it send every call to a name below here, even from json-c. */
#include <sys/stat.h>

/* NOLINTBEGIN(portability-no-assembler): C cannot name a symbol's version. */
#ifdef __GLIBC__
#define FIRST "GLIBC_2.2.5"
#define STAT_VERSION 1

#define OLD_NAME(name, old) ".symver old_" #name ", " old "\n"

/* A jump fits any signature, and keeps the return address, by which dlsym knows its caller. */
#define REDIRECT(name, old)                                                                        \
    __asm__(OLD_NAME(name, old) ".pushsection .text.__wrap_" #name ", \"ax\"\n"                    \
                                ".globl __wrap_" #name "\n"                                        \
                                ".hidden __wrap_" #name "\n"                                       \
                                "__wrap_" #name ": endbr64\n"                                      \
                                "jmp old_" #name "@PLT\n"                                          \
                                ".popsection")
#define KEEP(name) REDIRECT(name, #name "@" FIRST)

/* 2.32 and 2.34 moved these into libc. */
KEEP(dladdr);
KEEP(dlclose);
KEEP(dlerror);
KEEP(dlopen);
KEEP(dlsym);
KEEP(pthread_create);
KEEP(pthread_detach);
KEEP(pthread_join);
KEEP(pthread_once);
KEEP(pthread_sigmask);
KEEP(sem_destroy);
KEEP(sem_init);
KEEP(sem_post);
KEEP(sem_wait);

/* An old glibc then skips the program's own constructors. The probe has none. */
KEEP(__libc_start_main);

/* From 2.38, the headers choose parsers that also accept "0b101". */
REDIRECT(__isoc23_sscanf, "__isoc99_sscanf@GLIBC_2.7");
REDIRECT(__isoc23_strtol, "strtol@" FIRST);
REDIRECT(__isoc23_strtoll, "strtoll@" FIRST);
REDIRECT(__isoc23_strtoul, "strtoul@" FIRST);
REDIRECT(__isoc23_strtoull, "strtoull@" FIRST);

/* Before 2.33 these were inline, and passed on the version of struct stat. */
#define REPLACE(name, type, old)                                                                   \
    __asm__(OLD_NAME(name, old "@" FIRST));                                                        \
    int old_##name(int version, type file, struct stat *info);                                     \
    int new_##name(type file, struct stat *info) __asm__("__wrap_" #name);                         \
    int new_##name(type file, struct stat *info)                                                   \
    {                                                                                              \
        return old_##name(STAT_VERSION, file, info);                                               \
    }

REPLACE(stat, const char *, "__xstat")
REPLACE(lstat, const char *, "__lxstat")
REPLACE(fstat, int, "__fxstat")
#endif
/* NOLINTEND(portability-no-assembler) */
