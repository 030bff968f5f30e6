/* Completion scripts for shells, made from the tables of commands and options. */
#pragma once

#include "base/buf.h"

void completion_append_bash(struct buf *out);
void completion_append_zsh(struct buf *out);
