#include "discover/pci.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTRIBUTE = 4096 };

static const char *read_attribute(struct arena *arena, const char *folder, const char *name)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    file_read(arena_printf(arena, "%s/%s", folder, name), MAX_ATTRIBUTE, &text, &ignored);
    return arena_copy_buf(arena, &text);
}

static unsigned read_id(struct arena *arena, const char *folder, const char *name)
{
    return (unsigned)strtoul(read_attribute(arena, folder, name), NULL, 16);
}

struct pci_chips pci_find_chips(const char *root)
{
    SCOPED_ARENA arena = {0};
    struct pci_chips found = {0};
    const char *bus = arena_printf(&arena, "%s/sys/bus/pci/devices", root);
    DIR *devices = opendir(bus);
    if (!devices)
        return found;

    /* A chip may have several functions, which differ only after the dot. */
    struct strings slots = {0};
    for (struct dirent *entry; (entry = readdir(devices));) {
        const char *folder = arena_printf(&arena, "%s/%s", bus, entry->d_name);
        if (read_id(&arena, folder, "vendor") != GOOGLE_PCI_VENDOR)
            continue;
        const struct generation *generation = generation_by_pci_id(
            read_id(&arena, folder, "device"), read_id(&arena, folder, "subsystem_device"));
        const char *slot = arena_strndup(&arena, entry->d_name, strcspn(entry->d_name, "."));
        if (generation && !strings_contain(slots, slot)) {
            strings_push(&arena, &slots, slot);
            found = (struct pci_chips){generation, (int)slots.count};
        }
    }
    closedir(devices);
    return found;
}

bool pci_is_compute_engine(const char *root)
{
    SCOPED_ARENA arena = {0};
    const char *folder = arena_printf(&arena, "%s/sys/class/dmi/id", root);
    return text_after(read_attribute(&arena, folder, "product_name"), "Google") != NULL;
}
