/* The keys that any version of Accelerate writes, and what each one sets. */
#pragma once

#include "config/config.h"
#include "config/value.h"

enum key_type {
    KEY_DROPPED, /* Accelerate once wrote it, and now refuses it */
    KEY_TEXT,
    KEY_FLAG,
    KEY_NUMBER,
    KEY_LIST,
    KEY_ASSIGNMENTS,
    KEY_SECTION,
    KEY_SPECIAL,
};

struct key {
    const char *name;
    enum key_type type;
    size_t offset; /* of its member in struct config */
    int min, max;  /* KEY_NUMBER */
    int (*read)(const struct setting *setting, struct config *config); /* KEY_SPECIAL */
    const char *successor; /* the newer key, which wins if both are there */
};

extern const struct key KEYS[];
extern const size_t KEY_COUNT;

/* Adds the keys of `map` to `config`, whose path must be set. */
int keys_read(struct arena *arena, const struct node *map, struct config *config,
              struct error *err);

/* section.c */

/* Takes any keys: they belong to libraries that slicerun does not drive. */
int section_read(const struct setting *setting, struct config_section *section);

int section_read_dynamo(const struct setting *setting, struct config_section *section);

/* The top-level dynamo_backend of 2022, which yields to the one in the section. */
int section_read_old_dynamo(const struct setting *setting, struct config_section *section);
