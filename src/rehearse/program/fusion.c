#include "rehearse/program/fusion.h"

#include <math.h>

enum { MAX_FUSED_SOURCES = 12 };

static bool is_fusible(const struct node *node)
{
    return node->kind == NODE_FUSIBLE || node->kind == NODE_SLICE;
}

static bool fuses_operand(const struct node *node, size_t index)
{
    return is_fusible(node) || node->kind == NODE_PRODUCT || node->kind == NODE_REDUCE ||
           node->kind == NODE_CARRY ||
           (index > 0 && (node->kind == NODE_UPDATE || node->kind == NODE_GATHER)) ||
           (node->kind == NODE_UPDATE && node->on_host);
}

static void count_users(struct block *block)
{
    for (struct node *node = block->nodes; node < block->nodes + block->count; node++) {
        node->is_stored = !is_fusible(node) && node->kind != NODE_VIEW;
        for (size_t i = 0; i < node->operand_count && !node->is_sibling; i++) {
            struct node *operand = &block->nodes[node->operands[i]];
            operand->users += i == 0 || node->operands[i] != node->operands[i - 1];
            operand->is_stored |=
                is_fusible(operand) && !fuses_operand(node, i) && !operand->on_host;
        }
    }
    for (size_t i = 0; i < block->results.count; i++) {
        struct node *result = &block->nodes[block->results.at[i]];
        if (result->kind == NODE_VIEW)
            result = &block->nodes[result->operands[0]];
        result->users++;
        result->is_result = result->is_stored = true;
    }
}

/* The array that is stored is the one that `node` makes of its producer's. */
static void narrow_producer(struct block *block, const struct node *node)
{
    struct node *producer = &block->nodes[node->operands[0]];
    while (producer->op == HLO_CONVERT && node->kind == NODE_SLICE && producer->users == 1 &&
           producer->kind == NODE_FUSIBLE && producer->operand_count)
        producer = &block->nodes[producer->operands[0]];
    if (producer->users != 1 || producer->array->elements == 0)
        return;
    if (node->op == HLO_CONVERT && producer->kind == NODE_PRODUCT)
        producer->bytes = fmin(producer->bytes, node->bytes);
    if (node->op == HLO_DYNAMIC_SLICE && producer->op == HLO_ALL_REDUCE &&
        producer->kind == NODE_COLLECTIVE && node->array->elements < producer->array->elements) {
        producer->op = HLO_REDUCE_SCATTER;
        producer->bytes *= node->array->elements / producer->array->elements;
    }
}

/* What is built while a node's sources are gathered. */
struct merger {
    struct source *sources;
    size_t count;
    size_t *places; /* of each node in `sources`, if it is there */
};

static void merge(struct merger *merger, struct source source)
{
    size_t place = merger->places[source.node];
    if (place < merger->count && merger->sources[place].node == source.node) {
        merger->sources[place].share = fmin(1, merger->sources[place].share + source.share);
        return;
    }
    merger->places[source.node] = merger->count;
    merger->sources[merger->count++] = source;
}

static double share_read(const struct node *node, size_t index, const struct node *operand)
{
    if (index > 0 || (node->kind != NODE_SLICE && node->kind != NODE_GATHER))
        return 1;
    if (operand->op == HLO_REDUCE_SCATTER && operand->instruction->op == HLO_ALL_REDUCE)
        return 1;
    return fmin(1, node->array->elements / fmax(1, operand->array->elements));
}

static void find_sources(struct arena *arena, struct block *block, struct node *node,
                         struct merger *merger)
{
    merger->count = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        const struct node *operand = &block->nodes[node->operands[i]];
        double share = share_read(node, i, operand);
        if (operand->is_stored) {
            merge(merger, (struct source){node->operands[i], share});
            continue;
        }
        for (const struct source *s = operand->sources;
             s < operand->sources + operand->source_count; s++)
            merge(merger, (struct source){s->node, s->share * share});
        node->vector_work += operand->vector_work * share / fmax(1, operand->users);
    }
    node->source_count = merger->count;
    if (merger->count)
        node->sources = arena_array(arena, merger->count, sizeof *node->sources);
    for (size_t i = 0; i < merger->count; i++)
        node->sources[i] = merger->sources[i];
}

static double own_vector_work(const struct node *node)
{
    if (node->kind == NODE_REDUCE)
        return hlo_operand(node->instruction, 0)->elements;
    if (node->op == HLO_SORT)
        return node->array->elements * pow(log2(fmax(2, node->array->elements)), 2) / 2;
    bool is_arithmetic = node->op == HLO_ELEMENTWISE || node->op == HLO_ADD ||
                         node->op == HLO_SUBTRACT || node->op == HLO_COMPARE;
    return is_arithmetic && node->kind == NODE_FUSIBLE ? node->array->elements : 0;
}

/* With several users, it is stored once if that is less than each would otherwise read. */
static bool is_worth_storing(const struct block *block, const struct node *node)
{
    double read = 0;
    for (size_t i = 0; i < node->source_count; i++)
        read += node->sources[i].share * block->nodes[node->sources[i].node].bytes;
    return node->source_count > MAX_FUSED_SOURCES || (node->users > 1 && node->bytes < read);
}

void fusion_apply(struct arena *arena, struct block *block)
{
    SCOPED_ARENA scratch = {0};
    struct merger merger = {
        .sources = arena_array(&scratch, block->count, sizeof *merger.sources),
        .places = arena_array(&scratch, block->count, sizeof *merger.places),
    };
    struct node *end = block->nodes + block->count;
    count_users(block);
    for (struct node *node = block->nodes; node < end; node++) {
        if (is_fusible(node) && node->operand_count)
            narrow_producer(block, node);
    }
    for (struct node *node = block->nodes; node < end; node++) {
        node->bytes = node->on_host ? 0 : node->bytes;
        node->vector_work = own_vector_work(node);
        find_sources(arena, block, node, &merger);
        node->is_stored |= is_fusible(node) && is_worth_storing(block, node);
        if (node->body)
            fusion_apply(arena, node->body);
    }
}
