/* Help texts, made from the tables of commands and options. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "cli/command.h"

#define HELP_SUMMARY "Runs a PyTorch or JAX training script, unchanged, on any TPU slice."

/* The command's documented options in turn, and then NULL. Start `cursor` at 0. */
const struct option *help_next_option(const struct command *command, size_t *cursor);

/* The option's help, with its default. */
const char *help_describe(struct arena *arena, const struct option *option);

void help_append_overview(struct buf *out);
void help_append_command(struct buf *out, const struct command *command);

/* The whole of docs/reference.md. */
void help_append_reference(struct buf *out);

/* completion.c */

void completion_append_bash(struct buf *out);
void completion_append_zsh(struct buf *out);

/* manual.c */

/* Writes slicerun.1, and slicerun-COMMAND.1 for each command, into a folder that exists. */
int manual_write(const char *folder, struct error *err);
