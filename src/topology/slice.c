#include "topology/slice.h"

#include <ctype.h>
#include <string.h>

enum { MAX_HOST_NAME = 253 };

int slice_check_host_name(const char *name, struct error *err)
{
    if (!*name)
        return error_usage(err, "a host name is empty");
    if (*name == '-')
        return error_usage(err, "the host name '%s' starts with '-', like an option", name);
    if (strlen(name) > MAX_HOST_NAME)
        return error_usage(err, "the host name '%.40s...' is over %d bytes", name, MAX_HOST_NAME);
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(".-_", *c))
            return error_usage(err, "'%s' is not a host name or an IPv4 address", name);
    }
    return 0;
}
