#include "framework/packages/libpython.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SEGMENTS = 64, MAX_ENTRIES = 256, MAX_STRING = 8192, MAX_LOADER_CACHE = 16 << 20 };

struct elf {
    int fd;
    Elf64_Phdr segments[MAX_SEGMENTS];
    Elf64_Dyn entries[MAX_ENTRIES]; /* of the dynamic section; the unread ones are DT_NULL */
};

struct links {
    bool is_elf;
    const char *folder;    /* of the file itself, with links resolved */
    const char *libpython; /* or NULL */
    bool has_runpath;      /* which turns off the older RPATH of whoever loads this file */
    struct strings search;
};

static bool read_tables(struct elf *elf)
{
    Elf64_Ehdr header;
    if (pread(elf->fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_SEGMENTS ||
        pread(elf->fd, elf->segments, header.e_phnum * sizeof *elf->segments,
              (off_t)header.e_phoff) < 0)
        return false;
    for (size_t i = 0; i < MAX_SEGMENTS; i++) {
        if (elf->segments[i].p_type == PT_DYNAMIC)
            return pread(elf->fd, elf->entries, sizeof elf->entries,
                         (off_t)elf->segments[i].p_offset) > 0;
    }
    return true;
}

static const char *read_string(struct arena *arena, const struct elf *elf, Elf64_Xword index)
{
    Elf64_Addr address = index;
    for (size_t i = 0; i < MAX_ENTRIES && elf->entries[i].d_tag != DT_NULL; i++)
        address += elf->entries[i].d_tag == DT_STRTAB ? elf->entries[i].d_un.d_ptr : 0;
    for (size_t i = 0; i < MAX_SEGMENTS; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        Elf64_Addr within = address - segment->p_vaddr;
        char text[MAX_STRING] = "";
        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            pread(elf->fd, text, sizeof text - 1, (off_t)(segment->p_offset + within)) > 0)
            return arena_strdup(arena, text);
    }
    return "";
}

static void add_search_path(struct arena *arena, const char *path, struct links *links)
{
    struct strings folders = strings_split(arena, path, ':');
    for (size_t i = 0; i < folders.count; i++) {
        const char *rest = text_after(folders.items[i], "$ORIGIN");
        rest = rest ? rest : text_after(folders.items[i], "${ORIGIN}");
        strings_push(arena, &links->search,
                     rest ? arena_printf(arena, "%s%s", links->folder, rest) : folders.items[i]);
    }
}

static struct links read_links(struct arena *arena, const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct elf elf = {.fd = fd};
    char real[PATH_MAX];
    if (fd < 0 || !realpath(path, real) || !read_tables(&elf))
        return (struct links){0};
    struct links links = {.is_elf = true, .folder = arena_strdup(arena, dirname(real))};
    for (size_t i = 0; i < MAX_ENTRIES && elf.entries[i].d_tag != DT_NULL; i++) {
        Elf64_Sxword tag = elf.entries[i].d_tag;
        if (tag != DT_NEEDED && tag != DT_RPATH && tag != DT_RUNPATH)
            continue;
        const char *text = read_string(arena, &elf, elf.entries[i].d_un.d_val);
        links.has_runpath |= tag == DT_RUNPATH;
        if (tag != DT_NEEDED)
            add_search_path(arena, text, &links);
        else if (text_after(text, "libpython"))
            links.libpython = text;
    }
    return links;
}

static bool is_in(struct arena *arena, struct strings folders, const char *name)
{
    for (size_t i = 0; i < folders.count; i++) {
        if (file_is_regular(arena_printf(arena, "%s/%s", folders.items[i], name)))
            return true;
    }
    return false;
}

static bool is_in_loader_cache(const char *name)
{
    SCOPED_BUF cache = {0};
    struct error ignored;
    return file_read("/etc/ld.so.cache", MAX_LOADER_CACHE, &cache, &ignored) == 0 &&
           memmem(buf_text(&cache), cache.size, name, strlen(name) + 1);
}

const char *libpython_find_missing(struct arena *arena, const char *extension, const char *python,
                                   struct env env, const char **folder)
{
    struct links module = read_links(arena, extension);
    struct links interpreter = read_links(arena, python);
    const char *name = module.libpython;
    if (!name || !interpreter.is_elf || text_equal(interpreter.libpython, name))
        return NULL;

    const char *library_path = env_get(env, "LD_LIBRARY_PATH");
    add_search_path(arena, library_path ? library_path : "", &module);
    if (!module.has_runpath && !interpreter.has_runpath)
        strings_extend(arena, &module.search, interpreter.search);
    strings_extend(arena, &module.search, STRINGS("/lib", "/usr/lib", "/lib64", "/usr/lib64"));
    if (is_in(arena, module.search, name) || is_in_loader_cache(name))
        return NULL;

    const char *own =
        arena_printf(arena, "%s/lib", dirname(arena_strdup(arena, interpreter.folder)));
    *folder = is_in(arena, STRINGS(own), name) ? own : NULL;
    return name;
}
