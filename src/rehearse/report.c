#include "rehearse/report.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

int rehearsal_report(const struct rehearsal *rehearsal, bool as_json, struct buf *out,
                     struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUF events = {0};
    if (file_read(arena_printf(&arena, "%s/events", rehearsal->folder), SIZE_MAX, &events, err) < 0)
        return -1;
    const char *line = strings_split(&arena, buf_text(&events), '\n').items[rehearsal->step_start];
    const char *live = strchr(line + strlen("launch "), ' ');
    long long bytes = live ? strtoll(live, NULL, 10) : 0;
    buf_printf(out, as_json ? "{\"resident_bytes\": %lld}\n" : "resident: %lld bytes\n", bytes);
    return 0;
}
