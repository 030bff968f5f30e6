/* Nothing here allocates from an arena, since libslicerun uses it too. */
#include "topology/pci.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTRIBUTE = 4096 };

static void read_attribute(const char *folder, const char *name, struct buf *text)
{
    SCOPED_BUF path = {0};
    struct error ignored;
    buf_printf(&path, "%s/%s", folder, name);
    file_read(buf_text(&path), MAX_ATTRIBUTE, text, &ignored);
}

static unsigned read_id(const struct buf *folder, const char *name)
{
    SCOPED_BUF text = {0};
    read_attribute(buf_text(folder), name, &text);
    return (unsigned)strtoul(buf_text(&text), NULL, 16);
}

static const struct generation *generation_at(const struct buf *folder)
{
    if (read_id(folder, "vendor") != GOOGLE_PCI_VENDOR)
        return NULL;
    return generation_by_pci_id(read_id(folder, "device"), read_id(folder, "subsystem_device"));
}

/* A chip may have several functions, which differ only in the digit after the dot. */
static bool has_earlier_function(struct buf *folder)
{
    char *digit = folder->data + folder->size - 1;
    while (digit[-1] == '.' && *digit > '0' && *digit <= '7') {
        --*digit;
        if (generation_at(folder))
            return true;
    }
    return false;
}

struct pci_chips pci_find_chips(const char *root)
{
    struct pci_chips found = {0};
    SCOPED_BUF bus = {0};
    buf_printf(&bus, "%s/sys/bus/pci/devices", root);
    DIR *devices = opendir(buf_text(&bus));
    if (!devices)
        return found;
    for (const struct dirent *entry; (entry = readdir(devices));) {
        SCOPED_BUF folder = {0};
        buf_printf(&folder, "%s/%s", buf_text(&bus), entry->d_name);
        const struct generation *generation = folder.failed ? NULL : generation_at(&folder);
        if (generation && !has_earlier_function(&folder))
            found = (struct pci_chips){generation, found.count + 1};
    }
    closedir(devices);
    return found;
}

bool pci_is_compute_engine(const char *root)
{
    SCOPED_BUF name = {0};
    read_attribute(root, "sys/class/dmi/id/product_name", &name);
    return text_after(buf_text(&name), "Google") != NULL;
}
