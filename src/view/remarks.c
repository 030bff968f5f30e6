#include "view/remarks.h"

#include "base/hash.h"

#include <string.h>

void remarks_say_note(struct remarks *remarks, struct console *console, const char *text)
{
    uint64_t hash = hash_bytes(HASH_START, text, strlen(text));
    for (size_t i = 0; i < remarks->note_count; i++) {
        if (remarks->note_hashes[i] == hash)
            return;
    }
    if (remarks->note_count < MAX_REMARKS)
        remarks->note_hashes[remarks->note_count++] = hash;
    console_say(console, "%s", text);
}

void remarks_add_repair(struct arena *arena, struct remarks *remarks, const char *name)
{
    if (remarks->repairs.count < MAX_REMARKS && !strings_contain(remarks->repairs, name))
        strings_push(arena, &remarks->repairs, arena_strdup(arena, name));
}

void remarks_say_repairs(struct arena *arena, const struct remarks *remarks,
                         struct console *console)
{
    if (remarks->repairs.count > 0)
        console_say(console, "repairs that took effect: %s",
                    strings_join(arena, remarks->repairs, ", "));
}
