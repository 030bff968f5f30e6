/* The commands, and what each is given. */
#pragma once

#include "base/env.h"
#include "cli/options.h"
#include "io/install.h"

struct invocation {
    struct arena *arena;
    struct options options;
    struct env env;
    struct install install;
};

struct command {
    const char *name;
    const char *alias; /* or NULL */
    enum command_bit bit;
    bool stops_at_operand;
    const char *operands;
    const char *summary;

    /* Returns the exit status, or -1 with `err` set. */
    int (*run)(struct invocation *call, struct error *err);
};

extern const struct command LAUNCH_COMMAND;
extern const struct command TEST_COMMAND;
extern const struct command EXEC_COMMAND;
extern const struct command TOPOLOGY_COMMAND;

/* Ends with NULL. */
extern const struct command *const COMMANDS[];

/* A line on standard error. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Writes data to standard output. */
int print(const struct buf *text, struct error *err);
