/* Ends a cloud tool, with success, before it changes a bucket or a repository. It may download. */
#include "base/compiler.h"
#include "rehearse/shadow/tree.h"
#include "wire/shadow_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LAUNCHER_WORDS = 4 }; /* as in `python3 -S gsutil.py` */

/* Words have a space on each side. */
static const struct tool {
    const char *names;
    const char *copies;  /* these commands change their last operand */
    const char *changes; /* these change any */
    bool needs_address;
} TOOLS[] = {
    {" gsutil gsutil.py gcloud gcloud.py aws s3cmd ", " cp rsync sync put compose ",
     " mv rm rb mb del delete ", true},
    {" hf huggingface-cli ", "", " upload upload-large-folder delete create ", false},
    {" git ", "", " push ", false},
};

static bool is_among(const char *word, const char *words)
{
    char spaced[64];
    return snprintf(spaced, sizeof spaced, " %s ", word) < (int)sizeof spaced &&
           strstr(words, spaced);
}

static bool is_address(const char *word)
{
    return strstr(word, "://") && strncmp(word, "file:", strlen("file:")) != 0;
}

/* What these arguments would change, or NULL. */
static const char *target_of(const struct tool *tool, char **words)
{
    while (*words && !is_among(*words, tool->copies) && !is_among(*words, tool->changes))
        words++;
    if (!*words)
        return NULL;
    bool is_copy = is_among(*words, tool->copies);
    const char *address = NULL;
    bool has_source = false;
    for (char **word = words + 1; *word; word++) {
        if (is_address(*word) && (has_source || !is_copy))
            address = *word;
        else if (is_copy && !word[1] && **word != '-' && address == word[-1])
            address = NULL; /* several sources, and a local folder */
        has_source |= **word != '-' || !(*word)[1] || strcmp(*word, "-I") == 0;
    }
    return address || tool->needs_address ? address : *words;
}

/* glibc passes a constructor the program's arguments. */
__attribute__((constructor)) static void skip_upload(int count, char **words)
{
    for (int i = 0; i < count && i < MAX_LAUNCHER_WORDS && getenv(GUARD_VARIABLE); i++) {
        const char *slash = strrchr(words[i], '/');
        const char *name = slash ? slash + 1 : words[i];
        for (const struct tool *tool = TOOLS; tool < TOOLS + COUNT_OF(TOOLS); tool++) {
            bool is_program = (i == 0 || slash) && is_among(name, tool->names);
            const char *target = is_program ? target_of(tool, words + i + 1) : NULL;
            if (target) {
                char text[512];
                snprintf(text, sizeof text, "%s%s%s", is_address(target) ? "" : name,
                         is_address(target) ? "" : " ", target);
                tree_record(JOURNAL_REMOTE, text);
                _exit(EXIT_SUCCESS);
            }
        }
    }
}
