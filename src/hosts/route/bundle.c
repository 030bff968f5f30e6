/* The executable and its Python files, as they are copied to a host. */
#include "hosts/route/route.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PYTHON_FOLDER "lib/slicerun/python"

enum { MAX_FILE_SIZE = 256 << 20, BLOCK = 512 };

/* POSIX ustar. Numbers are octal text. */
struct tar_header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[6], version[2], unused[247];
};

typedef void visitor(void *context, const char *name, const struct buf *content, bool is_program);

static bool is_python_file(const char *name)
{
    return text_ends_with(name, ".py") || text_ends_with(name, ".json");
}

/* The executable is last: a host that has it has everything. */
static int visit_files(const struct bundle *bundle, visitor *visit, void *context,
                       struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (size_t i = 0; i <= bundle->files.count; i++) {
        bool is_self = i == bundle->files.count;
        const char *name = is_self ? "bin/slicerun" : bundle->files.items[i];
        const char *path = is_self ? "/proc/self/exe"
                                   : arena_printf(&arena, "%s/%s", bundle->install->prefix, name);
        SCOPED_BUF content = {0};
        if (file_read(path, MAX_FILE_SIZE, &content, err) < 0)
            return -1;
        visit(context, name, &content, !is_python_file(name));
    }
    return 0;
}

static void add_to_hash(void *context, const char *name, const struct buf *content,
                        UNUSED bool is_program)
{
    uint64_t *hash = context;
    *hash = hash_bytes(*hash, name, strlen(name) + 1);
    *hash = hash_bulk(*hash, content->data, content->size);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void list_python_files(struct arena *arena, struct bundle *bundle, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(arena_printf(arena, "%s/%s", bundle->install->prefix, folder), &entries,
                        is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = arena_printf(arena, "%s/%s", folder, entries[i]->d_name);
        if (is_python_file(name))
            strings_push(arena, &bundle->files, name);
        else if (!strchr(entries[i]->d_name, '.'))
            list_python_files(arena, bundle, name);
        free(entries[i]);
    }
    free(entries);
}

int bundle_create(struct arena *arena, const struct install *install, struct bundle *bundle,
                  struct error *err)
{
    *bundle = (struct bundle){.install = install, .archive_fd = -1};
    list_python_files(arena, bundle, PYTHON_FOLDER);
    strings_push(arena, &bundle->files, INSTALL_PROBE);
    strings_push(arena, &bundle->files, INSTALL_TRACER);
    strings_push(arena, &bundle->files, INSTALL_CACHE);
    uint64_t hash = HASH_START;
    if (install_check_file(install->boot, err) < 0 ||
        visit_files(bundle, add_to_hash, &hash, err) < 0)
        return -1;
    bundle->hash = arena_printf(arena, "%016" PRIx64, hash);
    return 0;
}

static void pad_to_block(struct buf *archive)
{
    static const char ZEROS[BLOCK];
    buf_append(archive, ZEROS, -archive->size % BLOCK);
}

static void add_to_archive(void *archive, const char *name, const struct buf *content,
                           bool is_program)
{
    struct tar_header header = {.owner = "0",
                                .group = "0",
                                .time = "0",
                                .type = '0',
                                .magic = "ustar",
                                .version = {'0', '0'}};
    snprintf(header.name, sizeof header.name, "%s", name);
    snprintf(header.mode, sizeof header.mode, "%s", is_program ? "700" : "600");
    snprintf(header.size, sizeof header.size, "%011o", (unsigned)content->size);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum % (1U << 18));
    buf_append(archive, &header, sizeof header);
    buf_append(archive, content->data, content->size);
    pad_to_block(archive);
}

static int make_archive(struct bundle *bundle, struct error *err)
{
    SCOPED_BUF archive = {0};
    if (visit_files(bundle, add_to_archive, &archive, err) < 0)
        return -1;
    for (int i = 0; i < 2; i++) { /* two empty blocks end it */
        buf_putc(&archive, '\0');
        pad_to_block(&archive);
    }
    bundle->archive_fd = fd_from_bytes(&archive);
    return bundle->archive_fd < 0 ? error_errno(err, "cannot pack slicerun for the hosts") : 0;
}

int bundle_open_archive(struct bundle *bundle, struct error *err)
{
    if (bundle->archive_fd < 0 && make_archive(bundle, err) < 0)
        return -1;
    /* A plain copy of the descriptor would share its position with the other hosts'. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", bundle->archive_fd);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}
