#include "explain/scan.h"

#include "base/text.h"
#include "explain/passage.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = 13,
    LOOK_BEHIND = 2 * MAX_LINE_REACH, /* passages overlap, so that a match has its context */
    LOOK_AHEAD = 3 * MAX_LINE_REACH,
    QUOTED_BEFORE = 200,
    MAX_QUOTE = 480,
};

struct sign {
    struct pattern pattern;
    const struct kind *kind; /* or NULL, for a marker */
    enum weight weight;
    enum marker marker;
    uint16_t next; /* in its bucket */
};

/* The first line of one weight for one kind, and where the last such line was. */
struct sighting {
    struct finding *finding;
    int64_t position;
};

struct scanner {
    struct arena arena;
    struct sign *signs; /* number 0 stands for none */
    uint16_t sign_count;
    uint16_t buckets[1 << BUCKET_BITS]; /* by the first four characters */
    struct sighting (*sightings)[WEIGHT_COUNT];
    struct passage *passage;
};

/* One log. Positions count its bytes from 1. */
struct scan {
    struct scanner *scanner;
    struct arena *arena;
    const char *name;
    int64_t position; /* of the passage */
    int64_t line;
    int64_t marked[MARKER_COUNT]; /* the last position of each, or 0 */
    int64_t doubted;              /* the last position of a line that later progress would clear */
};

static size_t bucket_of(const char *key)
{
    uint32_t start;
    memcpy(&start, key, sizeof start);
    return (start * UINT32_C(0x9e3779b1)) >> (32 - BUCKET_BITS);
}

static size_t count_phrases(const char *const *phrases)
{
    size_t count = 0;
    while (phrases && phrases[count])
        count++;
    return count;
}

static void add_signs(struct scanner *scanner, const char *const *phrases, struct sign sign)
{
    for (; phrases && *phrases; phrases++) {
        pattern_compile(*phrases, &sign.pattern);
        uint16_t *bucket = &scanner->buckets[bucket_of(sign.pattern.key)];
        sign.next = *bucket;
        *bucket = ++scanner->sign_count;
        scanner->signs[*bucket] = sign;
    }
}

struct scanner *scanner_open(void)
{
    size_t count = 1;
    for (size_t i = 0; i < KIND_COUNT * WEIGHT_COUNT; i++)
        count += count_phrases(KINDS[i / WEIGHT_COUNT].signs[i % WEIGHT_COUNT]);
    for (enum marker marker = 0; marker < MARKER_COUNT; marker++)
        count += count_phrases(MARKERS[marker]);

    struct scanner *scanner = or_abort(calloc(1, sizeof *scanner));
    scanner->signs = arena_array(&scanner->arena, count, sizeof *scanner->signs);
    scanner->sightings = arena_array(&scanner->arena, KIND_COUNT, sizeof *scanner->sightings);
    scanner->passage = or_abort(malloc(sizeof *scanner->passage)); /* a short log touches little */
    for (const struct kind *kind = KINDS; kind < KINDS + KIND_COUNT; kind++) {
        for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
            add_signs(scanner, kind->signs[weight], (struct sign){.kind = kind, .weight = weight});
    }
    for (enum marker marker = 0; marker < MARKER_COUNT; marker++)
        add_signs(scanner, MARKERS[marker], (struct sign){.marker = marker});
    return scanner;
}

void scanner_close(struct scanner **scanner)
{
    free((*scanner)->passage);
    arena_free(&(*scanner)->arena);
    free(*scanner);
}

static int64_t count_lines(const char *text, size_t size)
{
    int64_t count = 0;
    for (const char *end = text + size; (text = memchr(text, '\n', (size_t)(end - text))); text++)
        count++;
    return count;
}

static struct finding *make_finding(const struct scan *scan, const struct sign *sign, size_t place,
                                    size_t last)
{
    const struct passage *passage = scan->scanner->passage;
    size_t first = passage->at[place];
    size_t start = passage_line_start(passage, first);
    char quote[MAX_QUOTE];
    passage_copy(passage, first - start > QUOTED_BEFORE ? first - QUOTED_BEFORE : start,
                 passage_line_end(passage, last), quote, sizeof quote);

    struct finding *finding = arena_array(scan->arena, 1, sizeof *finding);
    *finding = (struct finding){.kind = sign->kind,
                                .is_certain = sign->weight < SUSPICION,
                                .file = scan->name,
                                .line = scan->line + count_lines(passage->text, first),
                                .text = arena_strdup(scan->arena, text_trim(quote))};
    message_facts_read(scan->arena, passage, place, finding);
    return finding;
}

/* As "step 3" is, but not the compiler's name "step.3", nor a call above a line's number. */
static bool is_report(const struct passage *passage, size_t place, size_t end)
{
    const char *words = passage->text + passage->at[place];
    size_t size = (size_t)passage->at[end - 1] - passage->at[place];
    const char *dot = memchr(words, '.', size);
    return !memchr(words, '\n', size) && !(dot && isalpha((unsigned char)dot[-1]));
}

static void try_marker(struct scan *scan, const struct sign *sign, size_t place)
{
    const struct passage *passage = scan->scanner->passage;
    if (sign->marker == MARK_PROGRESS && scan->marked[MARK_PROGRESS] > scan->doubted)
        return;
    size_t end = passage_match(passage, place, &sign->pattern);
    if (end && (sign->marker != MARK_PROGRESS || is_report(passage, place, end)))
        scan->marked[sign->marker] = scan->position + passage->at[place];
}

static bool progress_clears(enum weight weight)
{
    return weight == UNLESS_RECOVERED || weight == IF_FAILED || weight == IF_UNEXPLAINED;
}

static void try_sign(struct scan *scan, const struct sign *sign, size_t place)
{
    const struct passage *passage = scan->scanner->passage;
    struct sighting *sightings = scan->scanner->sightings[sign->kind - KINDS];
    enum weight weight = sign->weight;
    if (sightings[weight].finding && !progress_clears(weight))
        return;
    size_t end = passage_match(passage, place, &sign->pattern);
    if (!end)
        return;
    size_t last = passage->at[end - 1];
    enum tone tone =
        sightings[weight].finding ? TONE_PLAIN : tone_of(passage, passage->at[place], last);
    if (tone == TONE_MENTION)
        return;
    if (tone == TONE_TOLERATED && weight == PROOF && sign->kind->rank == RANK_CAUSE)
        weight = UNLESS_RECOVERED;
    struct sighting *sighting = &sightings[weight];
    if (!sighting->finding)
        sighting->finding = make_finding(scan, sign, place, last);
    sighting->position = scan->position + (int64_t)passage_line_end(passage, last);
    if (progress_clears(weight))
        scan->doubted = sighting->position;
}

static size_t place_of(const struct passage *passage, size_t offset)
{
    size_t low = 0;
    for (size_t high = passage->key_size; low < high;) {
        size_t middle = (low + high) / 2;
        if (passage->at[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Tries the signs that start between these offsets. */
static void search(struct scan *scan, size_t from, size_t to)
{
    const struct scanner *scanner = scan->scanner;
    const struct passage *passage = scanner->passage;
    passage_prepare(scanner->passage);
    for (size_t place = place_of(passage, from), end = place_of(passage, to); place < end;
         place++) {
        const char *key = passage->key + place;
        for (uint16_t i = scanner->buckets[bucket_of(key)]; i; i = scanner->signs[i].next) {
            const struct sign *sign = &scanner->signs[i];
            if (memcmp(key, sign->pattern.key, sizeof(uint32_t)) != 0)
                continue;
            if (sign->kind)
                try_sign(scan, sign, place);
            else
                try_marker(scan, sign, place);
        }
    }
}

static bool holds(const struct scan *scan, enum weight weight, int64_t position, enum rank best)
{
    bool has_cause = best <= RANK_CAUSE;
    const int64_t *marked = scan->marked;
    switch (weight) {
    case UNLESS_RECOVERED:
        return marked[MARK_PROGRESS] < position || marked[MARK_CRASH] > position;
    case IF_CRASHED:
        return marked[MARK_CRASH] && !has_cause;
    case IF_INTERRUPTED:
        return marked[MARK_INTERRUPT];
    case IF_FAILED:
        return (marked[MARK_FAILURE] || marked[MARK_CRASH]) && !has_cause &&
               marked[MARK_PROGRESS] < position;
    case IF_ON_TPU:
        return marked[MARK_TPU];
    case IF_UNEXPLAINED:
        return best > RANK_FALLOUT && marked[MARK_PROGRESS] < position;
    default:
        return true;
    }
}

static void conclude(struct scan *scan, struct findings *findings)
{
    enum rank best = RANK_ASIDE;
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        for (size_t kind = 0; kind < KIND_COUNT; kind++) {
            const struct sighting *sighting = &scan->scanner->sightings[kind][weight];
            if (!sighting->finding || !holds(scan, weight, sighting->position, best))
                continue;
            sighting->finding->is_from_jax = scan->marked[MARK_JAX] > scan->marked[MARK_TORCH];
            findings_add(scan->arena, findings, sighting->finding);
            if (finding_rank(sighting->finding) < best)
                best = finding_rank(sighting->finding);
            if (KINDS[kind].rank != RANK_ASIDE)
                scan->marked[MARK_FAILURE] = sighting->position;
        }
    }
}

int scanner_read(struct scanner *scanner, struct arena *arena, int fd, const char *name,
                 struct findings *findings, struct error *err)
{
    struct scan scan = {.scanner = scanner, .arena = arena, .name = name, .position = 1, .line = 1};
    struct log_reader reader = {.fd = fd};
    struct passage *passage = scanner->passage;
    memset(scanner->sightings, 0, KIND_COUNT * sizeof *scanner->sightings);
    passage->size = 0;
    for (size_t from = 0;; from = LOOK_BEHIND) {
        while (!reader.has_ended && PASSAGE_SIZE - passage->size >= LOG_READER_MIN_ROOM) {
            ssize_t got = log_reader_next(&reader, passage->text + passage->size,
                                          PASSAGE_SIZE - passage->size, err);
            if (got < 0)
                return error_context(err, "%s", name);
            passage->size += (size_t)got;
        }
        search(&scan, from, reader.has_ended ? passage->size : passage->size - LOOK_AHEAD);
        if (reader.has_ended)
            break;
        size_t done = passage->size - LOOK_AHEAD - LOOK_BEHIND;
        scan.line += count_lines(passage->text, done);
        scan.position += (int64_t)done;
        passage->size -= done;
        memmove(passage->text, passage->text + done, passage->size);
    }
    conclude(&scan, findings);
    return 0;
}
