#include "rehearse/program/lifetimes.h"

enum {
    LONG_WAIT = 24, /* operations; an array that is needed again sooner is always kept */
    MAX_RECOMPUTED_DEPTH = 6,
};

/* Times are places in the block's order. */
struct span {
    int node;
    int first;
    int last;
};

struct timeline {
    struct arena *arena;
    const struct block *block;
    struct memory_model model;
    int *last_use;  /* of each node, without recomputation */
    int *open_span; /* each node's latest */
    int *loops;     /* how many have run, at each time */
    struct span *spans;
    size_t span_count;
};

static void open_span(struct timeline *t, int node, int time)
{
    t->spans = arena_grow(t->arena, t->spans, t->span_count, sizeof *t->spans);
    t->open_span[node] = (int)t->span_count;
    t->spans[t->span_count++] = (struct span){node, time, time};
}

static bool may_recompute(const struct timeline *t, const struct node *node)
{
    bool is_cheap = node->kind == NODE_FUSIBLE || node->kind == NODE_SLICE ||
                    (node->kind == NODE_COLLECTIVE && node->op == HLO_ALL_GATHER);
    return !node->is_result &&
           ((is_cheap && t->model.recomputation >= RECOMPUTE_CHEAP) ||
            (node->kind == NODE_PRODUCT && t->model.recomputation >= RECOMPUTE_PRODUCTS));
}

/* To make it again, its sources must be kept instead. */
static bool saves_memory(const struct timeline *t, const struct node *node, int time)
{
    double kept_instead = 0;
    for (size_t i = 0; i < node->source_count; i++) {
        const struct node *source = &t->block->nodes[node->sources[i].node];
        if (t->last_use[node->sources[i].node] < time && !source->is_weight)
            kept_instead += source->bytes;
    }
    return kept_instead < node->bytes;
}

static void use(struct timeline *t, int index, int time, int depth)
{
    const struct node *node = &t->block->nodes[index];
    struct span *span = &t->spans[t->open_span[index]];
    if (span->last >= time)
        return;
    bool has_waited = time - span->last > LONG_WAIT || t->loops[time - 1] > t->loops[span->last];
    if (!has_waited || depth == MAX_RECOMPUTED_DEPTH || !may_recompute(t, node) ||
        !saves_memory(t, node, time)) {
        span->last = time;
        return;
    }
    open_span(t, index, time);
    for (size_t i = 0; i < node->source_count; i++)
        use(t, node->sources[i].node, time, depth + 1);
}

static void find_spans(struct timeline *t)
{
    const struct block *block = t->block;
    int end = (int)block->order.count;
    for (int time = 0; time < end; time++) {
        const struct node *node = &block->nodes[block->order.at[time]];
        t->loops[time] = (time ? t->loops[time - 1] : 0) + (node->body != NULL);
        for (size_t i = 0; i < node->source_count; i++)
            t->last_use[node->sources[i].node] = time;
    }
    for (int time = 0; time < end; time++) {
        int index = block->order.at[time];
        const struct node *node = &block->nodes[index];
        open_span(t, index, node->kind == NODE_INPUT ? 0 : time);
        if (node->is_result || node->is_kept)
            t->last_use[index] = t->spans[t->open_span[index]].last = end;
        for (size_t i = 0; i < node->source_count; i++)
            use(t, node->sources[i].node, time, 0);
    }
}

/* Published failures show logits beside their gradient, so one temporary is not taken to be
 * computed over another. */
static bool works_in_place(const struct node *node, const struct node *source)
{
    return (node->kind == NODE_FUSIBLE && (node->is_result || source->kind == NODE_INPUT)) ||
           node->kind == NODE_UPDATE || node->kind == NODE_CARRY || node->op == HLO_ALL_REDUCE ||
           (node->kind == NODE_KERNEL && hlo_overwrites_operand(node->instruction));
}

/* A result takes over the buffer of a source of its size that nothing needs afterwards. */
static void reuse_buffers(struct timeline *t)
{
    for (int time = 0; time < (int)t->block->order.count; time++) {
        const struct node *node = &t->block->nodes[t->block->order.at[time]];
        for (size_t i = 0; i < node->source_count; i++) {
            int source = node->sources[i].node;
            struct span *span = &t->spans[t->open_span[source]];
            if (span->last == time && t->block->nodes[source].bytes == node->bytes &&
                works_in_place(node, &t->block->nodes[source])) {
                span->last--;
                break;
            }
        }
    }
}

static struct memory_model inside_loop(struct memory_model model)
{
    model.lasting_scale = model.passing_scale;
    return model;
}

static double bytes_taken(const struct timeline *t, const struct span *span)
{
    const struct node *node = &t->block->nodes[span->node];
    if (node->kind == NODE_INPUT || node->is_result)
        return node->bytes;
    if (node->kind == NODE_CARRY)
        return node->bytes * t->model.carried_scale;
    bool lasts = span->last - span->first > 2 * LONG_WAIT;
    return node->bytes * (lasts ? t->model.lasting_scale : t->model.passing_scale);
}

static void list_live(const struct timeline *t, int time, struct arena *arena,
                      struct node_list *live)
{
    for (const struct span *span = t->spans; span < t->spans + t->span_count; span++) {
        const struct node *node = &t->block->nodes[span->node];
        if (span->first <= time && time <= span->last && node->kind != NODE_INPUT &&
            node->bytes > 0) {
            live->at = arena_grow(arena, live->at, live->count, sizeof(struct node *));
            live->at[live->count++] = node;
        }
    }
    const struct block *body = t->block->nodes[t->block->order.at[time]].body;
    if (body)
        lifetimes_peak(body, inside_loop(t->model), arena, live);
}

double lifetimes_peak(const struct block *block, struct memory_model model, struct arena *arena,
                      struct node_list *live)
{
    SCOPED_ARENA scratch = {0};
    struct timeline t = {
        .arena = &scratch,
        .block = block,
        .model = model,
        .last_use = arena_array(&scratch, block->count, sizeof(int)),
        .open_span = arena_array(&scratch, block->count, sizeof(int)),
        .loops = arena_array(&scratch, block->order.count, sizeof(int)),
    };
    find_spans(&t);
    reuse_buffers(&t);
    double *changes = arena_array(&scratch, block->order.count + 2, sizeof *changes);
    for (size_t i = 0; i < t.span_count; i++) {
        const struct span *span = &t.spans[i];
        double bytes = bytes_taken(&t, span);
        changes[span->first] += block->nodes[span->node].kind == NODE_INPUT ? 0 : bytes;
        changes[span->last + 1] -= bytes;
    }
    double held = 0;
    double peak = 0;
    int fullest = -1;
    for (int time = 0; time < (int)block->order.count; time++) {
        const struct block *body = block->nodes[block->order.at[time]].body;
        held += changes[time];
        double needed = held + (body ? lifetimes_peak(body, inside_loop(model), NULL, NULL) : 0);
        if (needed > peak) {
            peak = needed;
            fullest = time;
        }
    }
    if (live && fullest >= 0)
        list_live(&t, fullest, arena, live);
    return peak;
}
