/* Files, folders and blocking descriptors. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define SCOPED_FD SCOPED(fd_close) int

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* These return -1 with errno set. An early end of input is ECONNRESET. */
int fd_write_all(int fd, const void *bytes, size_t size);
int fd_read_exactly(int fd, void *bytes, size_t size);

/* Appends to `out` until the end of input. More than `limit` bytes is EFBIG. */
int fd_read_all(int fd, size_t limit, struct buf *out);

/* A file in memory that holds `bytes`, open at its start; or -1 with errno set. */
int fd_from_bytes(const struct buf *bytes);

int file_read(const char *path, size_t limit, struct buf *out, struct error *err);
int file_write(const char *path, const void *bytes, size_t size, struct error *err);

/* Readers see the old file or the new one, even after a crash. A symbolic link is followed, and
 * the file keeps its mode and, where that is allowed, its owner. */
int file_replace(const char *path, const void *bytes, size_t size, struct error *err);

/* file_replace in steps, for a file that is written in pieces. Start from `{.fd = -1}`. */
struct draft {
    int fd;
    struct buf path;
    struct buf target;
};

/* Returns the draft's descriptor, or -1. Writers of one path at one time need different numbers,
 * since an old draft of this number is removed. */
int draft_open(struct draft *draft, const char *path, int number, struct error *err);
/* Call fsync first. Returns -1 with errno set. */
int draft_publish(struct draft *draft);
/* Removes a draft that was not published. */
void draft_close(struct draft *draft);

bool file_is_regular(const char *path);
bool file_is_folder(const char *path);
bool file_is_binary(const char *path); /* a program in machine code, not a script */

/* Makes the folder and any missing parents, private to the user. */
int folder_create(const char *path, struct error *err);

/* Removes a tree without following links; what cannot be removed is left. */
void folder_remove(const char *path);
