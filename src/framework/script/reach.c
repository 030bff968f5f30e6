/* Works out which of a program's functions can run, and so which of the signs in it count. */
#include "framework/script/scan.h"

/* A longer chain of calls, each to a function further up, is not followed to its end. */
enum { MAX_ROUNDS = 200 };

/* How certainly each key is mentioned by code that runs. It has the scopes' keys alone. */
struct mentioned {
    struct mention *slots;
    size_t size; /* a power of two, and never full */
};

static struct mention *slot_of(const struct mentioned *table, uint64_t key)
{
    size_t i = (size_t)(key >> 1) & (table->size - 1);
    while (table->slots[i].key && table->slots[i].key != key)
        i = (i + 1) & (table->size - 1);
    return &table->slots[i];
}

static struct mentioned list_keys(struct arena *arena, const struct script_file *files,
                                  size_t count)
{
    size_t scopes = 0;
    for (size_t i = 0; i < count; i++) {
        for (const struct scope *scope = files[i].outline.top; scope; scope = scope->next)
            scopes++;
    }
    struct mentioned table = {.size = 1};
    while (table.size <= scopes * SCOPE_KEYS * 2)
        table.size *= 2;
    table.slots = arena_array(arena, table.size, sizeof *table.slots);
    for (size_t i = 0; i < count; i++) {
        for (const struct scope *scope = files[i].outline.top; scope; scope = scope->next) {
            for (size_t k = 0; k < SCOPE_KEYS; k++)
                slot_of(&table, scope->keys[k])->key = scope->keys[k];
        }
    }
    return table;
}

static enum certainty lesser(enum certainty a, enum certainty b)
{
    if (a < b)
        return a;
    return b;
}

static enum certainty greater(enum certainty a, enum certainty b)
{
    if (a > b)
        return a;
    return b;
}

/* Returns whether the scope has turned out more certain to run. */
static bool visit(struct scope *scope, const struct mentioned *table)
{
    enum certainty reach = scope->unasked;
    for (size_t k = 0; k < SCOPE_KEYS && scope->keys[k]; k++)
        reach = greater(reach, slot_of(table, scope->keys[k])->certainty);
    if (scope->parent)
        reach = lesser(reach, scope->parent->reach);
    if (reach <= scope->reach)
        return false;
    scope->reach = reach;
    for (size_t i = 0; i < scope->mention_count; i++) {
        struct mention *slot = slot_of(table, scope->mentions[i].key);
        if (slot->key)
            slot->certainty = greater(slot->certainty, lesser(reach, scope->mentions[i].certainty));
    }
    return true;
}

/* A library holds every kind of call, for programs other than this one. */
static void gather(const struct scope *scope, bool is_far, struct sighting *sightings)
{
    for (int sign = 0; scope->sightings && sign < SIGN_COUNT; sign++) {
        struct sighting seen = scope->sightings[sign];
        seen.certainty = lesser(seen.certainty, scope->reach);
        if (seen.evidence && (!is_far || seen.certainty == SURELY) &&
            (!sightings[sign].evidence || sightings[sign].certainty < seen.certainty))
            sightings[sign] = seen;
    }
}

void script_reach(const struct script_file *files, size_t count, struct sighting *sightings)
{
    SCOPED_ARENA arena = {0};
    struct mentioned table = list_keys(&arena, files, count);
    bool has_changed = true;
    for (int round = 0; has_changed && round < MAX_ROUNDS; round++) {
        has_changed = false;
        for (size_t i = 0; i < count; i++) {
            for (struct scope *scope = files[i].outline.top; scope; scope = scope->next)
                has_changed |= visit(scope, &table);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (const struct scope *scope = files[i].outline.top; scope; scope = scope->next)
            gather(scope, files[i].is_far, sightings);
    }
}
