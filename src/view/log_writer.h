/* Writes a job's logs from a thread of its own, so that a disk that blocks never holds up the
 * handling of a failure, a notice or a signal. */
#pragma once

#include "io/loop.h"

#include <stddef.h>

struct log_writer;

/* `on_change` fires from the event loop when the backlog has gone or a log has first failed. */
struct log_writer *log_writer_start(size_t count, loop_callback *on_change, void *context);

/* Before the log's first bytes. The writer closes `fd`. */
void log_writer_adopt(struct log_writer *writer, size_t log, int fd);

void log_writer_add(struct log_writer *writer, size_t log, const char *bytes, size_t size);

size_t log_writer_backlog(struct log_writer *writer);

/* The errno of a log's first failure, which is given only once; or 0. */
int log_writer_take_failure(struct log_writer *writer, size_t *log);

/* Does not wait for a backlog, so it may leave that unwritten. */
void log_writer_stop(struct log_writer *writer);
