/* Nothing here allocates from an arena, since libslicerun uses it too. */
#include "topology/pci.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTRIBUTE = 4096 };
enum { GOOGLE_DISK = 0x001f, GOOGLE_NETWORK_CARD = 0x0042, TPU_8T = 0x007c, TPU_8I = 0x0083 };
enum { CLASS_SHIFT = 16, CLASS_NONE = 0x00, CLASS_ACCELERATOR = 0x12, CLASS_UNASSIGNED = 0xff };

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

/* Without a generation, a device of Google's counts if nothing says that it is something else. */
static struct pci_chips chip_at(const struct buf *folder)
{
    if (read_id(folder, "vendor") != GOOGLE_PCI_VENDOR)
        return (struct pci_chips){0};
    unsigned device = read_id(folder, "device");
    const struct generation *generation =
        generation_by_pci_id(device, read_id(folder, "subsystem_device"));
    if (generation || device == TPU_8T || device == TPU_8I)
        return (struct pci_chips){generation, 1, device};
    unsigned class = read_id(folder, "class") >> CLASS_SHIFT;
    bool is_chip = device != GOOGLE_DISK && device != GOOGLE_NETWORK_CARD &&
                   (class == CLASS_NONE || class == CLASS_ACCELERATOR || class == CLASS_UNASSIGNED);
    return (struct pci_chips){NULL, is_chip, device};
}

/* A chip may have several functions, which differ only in the digit after the dot. */
static bool has_earlier_function(struct buf *folder, struct pci_chips chip)
{
    char *digit = folder->data + folder->size - 1;
    while (digit[-1] == '.' && *digit > '0' && *digit <= '7') {
        --*digit;
        struct pci_chips earlier = chip_at(folder);
        if (earlier.count && earlier.generation == chip.generation)
            return true;
    }
    return false;
}

struct pci_chips pci_find_chips(const char *root)
{
    struct pci_chips known = {0};
    struct pci_chips unknown = {0};
    SCOPED_BUF bus = {0};
    buf_printf(&bus, "%s/sys/bus/pci/devices", root);
    DIR *devices = opendir(buf_text(&bus));
    if (!devices)
        return known;
    for (const struct dirent *entry; (entry = readdir(devices));) {
        SCOPED_BUF folder = {0};
        buf_printf(&folder, "%s/%s", buf_text(&bus), entry->d_name);
        struct pci_chips chip = folder.failed ? (struct pci_chips){0} : chip_at(&folder);
        struct pci_chips *found = chip.generation ? &known : &unknown;
        if (chip.count && !has_earlier_function(&folder, chip))
            *found = (struct pci_chips){chip.generation, found->count + 1, chip.device};
    }
    closedir(devices);
    return known.count ? known : unknown;
}

bool pci_is_compute_engine(const char *root)
{
    SCOPED_BUF name = {0};
    read_attribute(root, "sys/class/dmi/id/product_name", &name);
    return text_after(buf_text(&name), "Google") != NULL;
}
