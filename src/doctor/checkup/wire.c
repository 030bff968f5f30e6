#include "doctor/checkup/wire.h"

#include "wire/lists.h"

#include <limits.h>

enum { MIN_ITEM_SIZE = 16, MAX_NODES = 1024 };

static const char *frame_text(struct arena *arena, struct frame *frame)
{
    return arena_strdup(arena, frame_string(frame));
}

static int frame_int(struct frame *frame, int min, int max)
{
    uint32_t value = frame_u32(frame);
    bool fits = value >= (uint32_t)min && value <= (uint32_t)max;
    frame->malformed |= !fits;
    return fits ? (int)value : min;
}

static void put_holder(struct buf *out, const struct holder *holder)
{
    wire_put_u32(out, (uint32_t)holder->pid);
    wire_put_optional(out, holder->device);
    wire_put_optional(out, holder->user);
    wire_put_strings(out, holder->command);
    wire_put_u32(out, (uint32_t)holder->age_seconds);
    wire_put_u64(out, holder->start_ticks);
    wire_put_u32(out, holder->is_stopped);
}

static void take_holder(struct arena *arena, struct frame *frame, struct holder *holder)
{
    holder->pid = frame_int(frame, 0, INT_MAX);
    holder->device = frame_text(arena, frame);
    holder->user = frame_text(arena, frame);
    holder->command = frame_strings(arena, frame);
    holder->age_seconds = frame_u32(frame);
    holder->start_ticks = frame_u64(frame);
    holder->is_stopped = frame_u32(frame);
}

static void put_software(struct buf *out, const struct software *software)
{
    wire_put_optional(out, software->python);
    wire_put_optional(out, software->python_version);
    wire_put_optional(out, software->problem);
    wire_put_u32(out, (uint32_t)software->count);
    for (size_t i = 0; i < software->count; i++) {
        const struct installed *package = &software->packages[i];
        wire_put_string(out, package->name);
        wire_put_string(out, package->version);
        wire_put_u32(out, package->is_editable);
        wire_put_optional(out, package->least_python);
        wire_put_env(out, package->pins, (struct env){0});
        wire_put_env(out, package->floors, (struct env){0});
    }
    wire_put_optional(out, software->extension_python);
    wire_put_optional(out, software->missing_library);
    wire_put_optional(out, software->library_folder);
    wire_put_optional(out, software->libtpu);
    wire_put_u32(out, software->is_libtpu_named);
    wire_put_u32(out, software->is_libtpu_there);
}

static void take_software(struct arena *arena, struct frame *frame, struct software *software)
{
    software->python = frame_optional(arena, frame);
    software->python_version = frame_optional(arena, frame);
    software->problem = frame_optional(arena, frame);
    software->count = frame_count(frame, MIN_ITEM_SIZE);
    software->packages = arena_array(arena, software->count, sizeof *software->packages);
    for (size_t i = 0; i < software->count; i++) {
        struct installed *package = &software->packages[i];
        package->name = frame_text(arena, frame);
        package->version = frame_text(arena, frame);
        package->is_editable = frame_u32(frame);
        package->least_python = frame_optional(arena, frame);
        package->pins = frame_env(arena, frame, (struct env){0});
        package->floors = frame_env(arena, frame, (struct env){0});
    }
    software->extension_python = frame_optional(arena, frame);
    software->missing_library = frame_optional(arena, frame);
    software->library_folder = frame_optional(arena, frame);
    software->libtpu = frame_optional(arena, frame);
    software->is_libtpu_named = frame_u32(frame);
    software->is_libtpu_there = frame_u32(frame);
    frame->malformed |= (software->python_version && !software->python) ||
                        (software->is_libtpu_named && !software->libtpu);
}

static void put_chips(struct buf *out, const struct checkup *checkup)
{
    wire_put_u32(out, (uint32_t)checkup->chips);
    wire_put_u32(out, (uint32_t)checkup->nodes_per_chip);
    wire_put_strings(out, checkup->nodes);
    wire_put_strings(out, checkup->denied_nodes);
    wire_put_u32(out, (uint32_t)checkup->holders.count);
    for (size_t i = 0; i < checkup->holders.count; i++)
        put_holder(out, &checkup->holders.items[i]);
    wire_put_u32(out, (uint32_t)checkup->lock_count);
    for (size_t i = 0; i < checkup->lock_count; i++) {
        const struct lock_file *lock = &checkup->locks[i];
        wire_put_string(out, lock->path);
        wire_put_string(out, lock->owner);
        wire_put_u32(out, lock->is_usable);
        wire_put_u32(out, lock->is_held);
        put_holder(out, &lock->holder);
    }
}

static void take_chips(struct arena *arena, struct frame *frame, struct checkup *checkup)
{
    checkup->chips = frame_int(frame, 0, MAX_NODES);
    checkup->nodes_per_chip = frame_int(frame, 1, MAX_NODES);
    checkup->nodes = frame_strings(arena, frame);
    checkup->denied_nodes = frame_strings(arena, frame);
    struct holders *holders = &checkup->holders;
    holders->count = frame_count(frame, MIN_ITEM_SIZE);
    holders->items = arena_array(arena, holders->count, sizeof *holders->items);
    for (size_t i = 0; i < holders->count; i++)
        take_holder(arena, frame, &holders->items[i]);
    checkup->lock_count = frame_count(frame, MIN_ITEM_SIZE);
    checkup->locks = arena_array(arena, checkup->lock_count, sizeof *checkup->locks);
    for (size_t i = 0; i < checkup->lock_count; i++) {
        struct lock_file *lock = &checkup->locks[i];
        lock->path = frame_text(arena, frame);
        lock->owner = frame_text(arena, frame);
        lock->is_usable = frame_u32(frame);
        lock->is_held = frame_u32(frame);
        take_holder(arena, frame, &lock->holder);
    }
}

void checkup_put(struct buf *out, const struct checkup *checkup)
{
    wire_put_u32(out, checkup->parts);
    if (!checkup->parts)
        return;
    wire_put_string(out, checkup->machine);
    wire_put_string(out, checkup->user);
    put_software(out, &checkup->software);
    put_chips(out, checkup);
    wire_put_optional(out, checkup->denied_log_folder);
    wire_put_optional(out, checkup->log_folder_owner);
    wire_put_strings(out, checkup->busy_ports);
    wire_put_env(out, checkup->variables, (struct env){0});
    wire_put_optional(out, checkup->slice_type);
    wire_put_optional(out, checkup->slice_problem);
    wire_put_optional(out, checkup->slice_hint);
    wire_put_strings(out, checkup->slice_warnings);
}

struct checkup frame_checkup(struct arena *arena, struct frame *frame)
{
    struct checkup checkup = {.parts = (unsigned)frame_int(frame, 0, CHECKUP_ALL)};
    if (!checkup.parts)
        return checkup;
    checkup.machine = frame_text(arena, frame);
    checkup.user = frame_text(arena, frame);
    take_software(arena, frame, &checkup.software);
    take_chips(arena, frame, &checkup);
    checkup.denied_log_folder = frame_optional(arena, frame);
    checkup.log_folder_owner = frame_optional(arena, frame);
    checkup.busy_ports = frame_strings(arena, frame);
    checkup.variables = frame_env(arena, frame, (struct env){0});
    checkup.slice_type = frame_optional(arena, frame);
    checkup.slice_problem = frame_optional(arena, frame);
    checkup.slice_hint = frame_optional(arena, frame);
    checkup.slice_warnings = frame_strings(arena, frame);
    return checkup;
}

void repairs_put(struct buf *out, struct repairs repairs)
{
    wire_put_u32(out, (uint32_t)repairs.count);
    for (size_t i = 0; i < repairs.count; i++) {
        wire_put_string(out, repairs.items[i].machine);
        wire_put_u32(out, (uint32_t)repairs.items[i].pid);
        wire_put_u64(out, repairs.items[i].start_ticks);
    }
}

struct repairs frame_repairs(struct arena *arena, struct frame *frame)
{
    struct repairs repairs = {.count = frame_count(frame, MIN_ITEM_SIZE)};
    repairs.items = arena_array(arena, repairs.count, sizeof *repairs.items);
    for (size_t i = 0; i < repairs.count; i++) {
        repairs.items[i].machine = frame_text(arena, frame);
        repairs.items[i].pid = frame_int(frame, 0, INT_MAX);
        repairs.items[i].start_ticks = frame_u64(frame);
    }
    return repairs;
}
