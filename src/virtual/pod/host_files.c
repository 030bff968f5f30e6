/* The parts of /sys and /dev by which programs recognise a TPU VM. */
#include "virtual/pod/server.h"

#include "base/file.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_PCI_SLOT = 4 };

const char *host_files_node(struct arena *arena, const struct generation *generation, int node)
{
    return arena_printf(arena, "/dev/%s%d", generation->uses_vfio ? "vfio/" : "accel", node);
}

static int put(struct arena *arena, const char *folder, const char *name, const char *text,
               struct error *err)
{
    char *path = arena_printf(arena, "%s%s", folder, name);
    if (folder_create(dirname(arena_strdup(arena, path)), err) < 0)
        return -1;
    return file_write(path, text, strlen(text), err);
}

static int create_device(struct arena *arena, const char *root, const struct generation *generation,
                         int node, struct error *err)
{
    const char *folder = arena_printf(arena, "%s/sys/bus/pci/devices/0000:00:%02x.%d", root,
                                      FIRST_PCI_SLOT + node / generation->nodes_per_chip,
                                      node % generation->nodes_per_chip);
    const struct {
        const char *name;
        unsigned value;
    } ids[] = {
        {"/vendor", GOOGLE_PCI_VENDOR},
        {"/device", generation->pci_device},
        {"/subsystem_device", generation->pci_subsystem},
        {"/class", 0xff0000}, /* Gloo reads this of every device, and throws without it */
    };
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        if (put(arena, folder, ids[i].name, arena_printf(arena, "0x%04x\n", ids[i].value), err) < 0)
            return -1;
    }
    const char *group = arena_printf(arena, "../../../kernel/iommu_groups/%d", node);
    if (generation->uses_vfio && symlink(group, arena_printf(arena, "%s/iommu_group", folder)) < 0)
        return error_errno(err, "cannot create a link in %s", folder);
    return 0;
}

int host_files_create_shared(const char *root, const struct shape *shape, struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (int node = 0; node < shape_nodes_per_host(shape); node++) {
        if (create_device(&arena, root, shape->generation, node, err) < 0)
            return -1;
    }
    if (put(&arena, root, "/sys/class/dmi/id/product_name", "Google Compute Engine\n", err) < 0)
        return -1;
    return put(&arena, root, "/sys/kernel/mm/transparent_hugepage/enabled",
               "[always] madvise never\n", err);
}

int host_files_create(const char *root, const char *name, const struct shape *shape,
                      struct error *err)
{
    SCOPED_ARENA arena = {0};
    for (int node = 0; node < shape_nodes_per_host(shape); node++) {
        if (put(&arena, root, host_files_node(&arena, shape->generation, node), "", err) < 0)
            return -1;
    }
    const char *line = arena_printf(&arena, "%s\n", name);
    if (put(&arena, root, "/etc/hostname", line, err) < 0 ||
        put(&arena, root, "/proc/sys/kernel/hostname", line, err) < 0)
        return -1;
    if (symlink("../sys", arena_printf(&arena, "%s/sys", root)) < 0)
        return error_errno(err, "cannot create a link in %s", root);
    return 0;
}
