/* Has rsync carry files to a host, as differences from the copies that are there. */
#pragma once

#include "hosts/route/ssh.h"

/* Blocks. False if rsync is missing here or fails; only `scratch`, on the host, is written to. */
bool rsync_send(const struct ssh *ssh, const struct login *login, const char *scratch,
                struct strings paths);
