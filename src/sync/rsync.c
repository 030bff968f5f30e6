#include "sync/rsync.h"

#include "base/file.h"
#include "io/process.h"
#include "sync/protocol.h"

#include <signal.h>

/* rsync splits this itself, and reads a doubled quote as a quote. */
static const char *shell_option(const struct ssh *ssh, const struct login *login)
{
    struct strings words = ssh_prefix(ssh, login);
    strings_extend(ssh->arena, &words, STRINGS("--", login->destination));
    SCOPED_BUF text = {0};
    buf_puts(&text, "--rsh=");
    for (size_t i = 0; i < words.count; i++) {
        buf_puts(&text, i ? " '" : "'");
        for (const char *c = words.items[i]; *c; c++) {
            if (*c == '\'')
                buf_putc(&text, *c);
            buf_putc(&text, *c);
        }
        buf_putc(&text, '\'');
    }
    return arena_copy_buf(ssh->arena, &text);
}

bool rsync_send(const struct ssh *ssh, const struct login *login, const char *scratch,
                struct strings paths)
{
    SCOPED_BUF list = {0};
    /* Without the "./", a name that starts with # or ; would be a comment. */
    for (size_t i = 0; i < paths.count; i++)
        buf_printf(&list, "./%s%c", paths.items[i], '\0');
    SCOPED_FD input = fd_from_bytes(&list);
    const char *server =
        arena_printf(ssh->arena, "--rsync-path=sh -c 'cd %s && exec rsync \"$@\"' sh", scratch);
    /* ssh already has its destination, so the "host" becomes the remote command's first word. */
    const char *target = "exec:" RSYNC_TREE;
    struct spawn spawn = {.argv = STRINGS("rsync", shell_option(ssh, login), server,
                                          "--files-from=-", "--from0", "--ignore-times",
                                          "--copy-dest=../..", "--chmod=u+rwx", ".", target),
                          .fds = &input,
                          .fd_count = 1,
                          .signal_if_orphaned = SIGTERM};
    struct error ignored;
    pid_t pid = input < 0 ? -1 : process_spawn(&spawn, &ignored);
    return pid > 0 && process_wait(pid) == 0;
}
