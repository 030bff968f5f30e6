#include "estimate/model/files.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { MAX_DOCUMENT = 64 << 20 };

static const char *within_part(struct model_files files, const char *name)
{
    return files.part ? arena_printf(files.arena, "%s/%s", files.part, name) : name;
}

const char *model_files_place(struct model_files files, const char *name)
{
    name = within_part(files, name);
    if (files.hub)
        return hub_address(files.arena, files.hub, name);
    bool needs_slash = *files.folder && !text_ends_with(files.folder, "/");
    return arena_printf(files.arena, "%s%s%s", files.folder, needs_slash ? "/" : "", name);
}

static int read_start(const char *path, size_t size, struct buf *bytes, int64_t *file_size,
                      struct error *err)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode)) {
        error_usage(err, "%s is not a regular file", path);
        return error_hint(err, "save its contents to a file, and name that");
    }
    *file_size = status.st_size;
    if ((size_t)status.st_size < size)
        size = (size_t)status.st_size;
    buf_truncate(bytes, 0);
    if (fd_read_exactly(fd, or_abort(buf_reserve(bytes, size)), size) < 0)
        return error_errno(err, "cannot read %s", path);
    buf_commit(bytes, size);
    return 1;
}

int model_files_start(struct model_files files, const char *name, size_t size, struct buf *bytes,
                      int64_t *file_size, struct error *err)
{
    if (files.hub)
        return hub_read(files.arena, files.hub, within_part(files, name), size, bytes, file_size,
                        err);
    return read_start(model_files_place(files, name), size, bytes, file_size, err);
}

int model_files_document(struct model_files files, const char *name, json_object **document,
                         struct error *err)
{
    SCOPED_BUF bytes = {0};
    int64_t file_size;
    int found = model_files_start(files, name, MAX_DOCUMENT + 1, &bytes, &file_size, err);
    if (found <= 0)
        return found;
    if (bytes.size <= MAX_DOCUMENT) {
        *document = document_from_file(&bytes, err);
    } else if (document_refuse_stand_in(bytes.data, bytes.size, err) == 0) {
        error_usage(err, "it is over the limit of %s for a config or an index",
                    text_from_bytes(MAX_DOCUMENT).text);
        error_hint(err, "give the model's folder, its config.json or its safetensors files");
    }
    return *document ? 1 : error_context(err, "%s", model_files_place(files, name));
}

int model_files_header(struct model_files files, const char *name, struct tensors *tensors,
                       struct error *err)
{
    SCOPED_BUF bytes = {0};
    int64_t file_size;
    int found = model_files_start(files, name, SAFETENSORS_PREFIX, &bytes, &file_size, err);
    if (found <= 0)
        return found;
    int64_t end = safetensors_header_end(&bytes, file_size, err);
    if (end >= 0 && model_files_start(files, name, (size_t)end, &bytes, &file_size, err) < 0)
        return -1;
    if (end < 0 || safetensors_read(files.arena, &bytes, file_size, tensors, err) < 0)
        return error_context(err, "%s", model_files_place(files, name));
    return 1;
}

int model_files_headers(struct model_files files, struct strings names, struct tensors *tensors,
                        struct error *err)
{
    for (size_t i = 0; i < names.count; i++) {
        int found = model_files_header(files, names.items[i], tensors, err);
        if (found < 0)
            return -1;
        if (found == 0) {
            error_usage(err, "%s is missing", model_files_place(files, names.items[i]));
            return error_hint(err, "download all of the model's files, or give its config.json");
        }
    }
    return 0;
}
