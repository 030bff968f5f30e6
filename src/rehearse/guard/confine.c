#include "rehearse/guard/confine.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The kernel's numbers, which older headers lack. */
enum {
    CALL_MOUNT_SETATTR = 442,
    CALL_CREATE_RULESET = 444,
    CALL_ADD_RULE = 445,
    CALL_RESTRICT_SELF = 446,

    ASK_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    FIRST_WITH_MOVING = 2, /* before it, no file could move between folders, even in scratch */
    FIRST_WITH_TRUNCATING = 3,

    MAY_WRITE = 1 << 1,
    MAY_REMOVE = 1 << 4 | 1 << 5,
    MAY_MAKE = 1 << 6 | 1 << 7 | 1 << 8 | 1 << 10 | 1 << 11 | 1 << 12, /* all but sockets */
    MAY_MOVE = 1 << 13,
    MAY_TRUNCATE = 1 << 14,

    READ_ONLY = 1,
    WITH_ALL_BELOW = 0x8000,
};

static int allow(int rules, const char *path, uint64_t rights)
{
    SCOPED_FD fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct __attribute__((packed)) {
        uint64_t rights;
        int32_t fd;
    } rule = {file_is_folder(path) ? rights : rights & (MAY_WRITE | MAY_TRUNCATE), fd};
    return (int)syscall(CALL_ADD_RULE, rules, RULE_PATH_BENEATH, &rule, 0);
}

int confine_by_landlock(struct strings open_paths)
{
    long version = syscall(CALL_CREATE_RULESET, NULL, 0, ASK_VERSION);
    if (version < FIRST_WITH_MOVING) {
        errno = version < 0 ? errno : EOPNOTSUPP;
        return -1;
    }
    uint64_t writing = MAY_WRITE | (version >= FIRST_WITH_TRUNCATING ? MAY_TRUNCATE : 0);
    uint64_t all = writing | MAY_REMOVE | MAY_MAKE | MAY_MOVE;
    SCOPED_FD rules = (int)syscall(CALL_CREATE_RULESET, &all, sizeof all, 0);
    if (rules < 0 || allow(rules, "/dev", writing) < 0 || allow(rules, "/proc", writing) < 0 ||
        allow(rules, "/dev/shm", all) < 0)
        return -1;
    for (size_t i = 0; i < open_paths.count; i++) {
        if (allow(rules, open_paths.items[i], all) < 0)
            return -1;
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return (int)syscall(CALL_RESTRICT_SELF, rules, 0);
}

static int write_setting(const char *path, const char *text)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

static int enter_namespaces(void)
{
    if (unshare(CLONE_NEWNS) == 0)
        return 0;
    SCOPED_ARENA arena = {0};
    const char *user = arena_printf(&arena, "%u %u 1", geteuid(), geteuid());
    const char *group = arena_printf(&arena, "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 || write_setting("/proc/self/uid_map", user) < 0 ||
        write_setting("/proc/self/setgroups", "deny") < 0)
        return -1;
    return write_setting("/proc/self/gid_map", group);
}

static int change_mount(const char *path, unsigned flags, uint64_t set, uint64_t clear)
{
    uint64_t attributes[4] = {set, clear};
    return (int)syscall(CALL_MOUNT_SETATTR, AT_FDCWD, path, flags, attributes, sizeof attributes);
}

/* Where this fails, the path is only safer than it need be. */
static void keep_writable(const char *path)
{
    if (mount(path, path, NULL, MS_BIND | MS_REC, NULL) == 0)
        change_mount(path, 0, 0, READ_ONLY);
}

int confine_by_mounts(struct strings open_paths)
{
    if (enter_namespaces() < 0 || mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0 ||
        change_mount("/", WITH_ALL_BELOW, READ_ONLY, 0) < 0)
        return -1;
    keep_writable("/proc");
    keep_writable("/dev/shm");
    for (size_t i = 0; i < open_paths.count; i++)
        keep_writable(open_paths.items[i]);
    return 0;
}
