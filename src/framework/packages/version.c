#include "framework/packages/packages.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_RELEASE_PARTS = 8 };

/* A version is a row of numbers, the weightiest first. */
enum { EPOCH, RELEASE };
enum { STAGE = RELEASE + MAX_RELEASE_PARTS, STAGE_NUMBER, POST, DEV, FIELD_COUNT };
enum { ONLY_DEV, ALPHA, BETA, CANDIDATE, FINAL };

struct version {
    long fields[FIELD_COUNT];
};

static long take_number(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return 0;
    char *end;
    long number = strtol(*text, &end, 10);
    *text = end;
    return number;
}

/* Takes one of `words` and the number after it, if they come next. */
static bool take_suffix(const char **text, struct strings words, long *number)
{
    const char *start = *text + strspn(*text, "-_.");
    for (size_t i = 0; i < words.count; i++) {
        size_t size = strlen(words.items[i]);
        if (strncasecmp(start, words.items[i], size) == 0) {
            *text = start + size + strspn(start + size, "-_.");
            *number = take_number(text);
            return true;
        }
    }
    return false;
}

static long take_stage(const char **text, long *number)
{
    if (take_suffix(text, STRINGS("alpha", "a"), number))
        return ALPHA;
    if (take_suffix(text, STRINGS("beta", "b"), number))
        return BETA;
    return take_suffix(text, STRINGS("rc", "c", "preview", "pre"), number) ? CANDIDATE : FINAL;
}

static struct version parse(const char *text)
{
    struct version version = {.fields = {[POST] = -1, [DEV] = LONG_MAX}};
    long *fields = version.fields;
    text += strspn(text, "vV");
    if (text[strspn(text, "0123456789")] == '!') {
        fields[EPOCH] = take_number(&text);
        text++;
    }
    for (int i = RELEASE; i < STAGE && isdigit((unsigned char)*text); i++) {
        fields[i] = take_number(&text);
        text += *text == '.';
    }
    fields[STAGE] = take_stage(&text, &fields[STAGE_NUMBER]);
    bool is_post = take_suffix(&text, STRINGS("post", "rev", "r"), &fields[POST]);
    if (take_suffix(&text, STRINGS("dev"), &fields[DEV]) && !is_post && fields[STAGE] == FINAL)
        fields[STAGE] = ONLY_DEV;
    return version;
}

int version_compare(const char *a, const char *b)
{
    struct version left = parse(a);
    struct version right = parse(b);
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (left.fields[i] != right.fields[i])
            return left.fields[i] < right.fields[i] ? -1 : 1;
    }
    return 0;
}
