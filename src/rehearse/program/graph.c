#include "rehearse/program/graph.h"

#include <math.h>

enum { MAX_DEPTH = 100, MAX_ARRAYS = 8 * 1000 * 1000 };

struct builder {
    struct arena *arena;
    const struct hlo_module *module;
    struct block *block;
    struct numbers *parameters; /* the inputs of the entry, by number */
    size_t arrays;              /* met so far, which inlining multiplies */
    int depth;
    struct error *err;
};

static int add_computation(struct builder *b, const struct hlo_computation *computation,
                           const struct numbers *arguments, size_t argument_count,
                           struct numbers *results);

static struct node *node_at(const struct builder *b, int index)
{
    return &b->block->nodes[index];
}

static struct numbers new_list(struct builder *b, size_t count)
{
    return (struct numbers){arena_array(b->arena, count, sizeof(int)), count};
}

static bool is_heavy(enum node_kind kind, enum hlo_op op)
{
    return kind == NODE_COLLECTIVE ? op != HLO_ALL_GATHER
                                   : kind > NODE_VIEW && kind != NODE_TRANSFER;
}

static int add_node(struct builder *b, enum node_kind kind,
                    const struct hlo_instruction *instruction, const struct hlo_array *array,
                    struct numbers operands)
{
    static const struct hlo_array NOTHING = {.type = "token"};
    struct node node = {
        .kind = kind,
        .op = instruction->op,
        .instruction = instruction,
        .array = array ? array : &NOTHING,
        .bytes = array ? array->bytes : 0,
        .operands = operands.at,
        .operand_count = operands.count,
        .is_weight = !is_heavy(kind, instruction->op),
        .is_by_device = instruction->op == HLO_DEVICE_ID,
    };
    bool is_one_array = kind == NODE_SLICE || kind == NODE_VIEW;
    for (size_t i = 0; i < operands.count; i++) {
        const struct node *operand = node_at(b, operands.at[i]);
        node.is_weight &= operand->is_weight || (is_one_array && i > 0);
        node.is_by_device |= operand->is_by_device && node.array->elements == 1;
        node.on_host |= operand->on_host && (kind == NODE_UPDATE || (is_one_array && i == 0));
    }
    struct block *block = b->block;
    block->nodes = arena_grow(b->arena, block->nodes, block->count, sizeof node);
    block->nodes[block->count] = node;
    return (int)block->count++;
}

static int add_view(struct builder *b, int value, int gate)
{
    struct numbers operands = new_list(b, 2);
    struct node original = *node_at(b, value);
    operands.at[0] = original.kind == NODE_VIEW ? original.operands[0] : value;
    operands.at[1] = gate;
    int view = add_node(b, NODE_VIEW, original.instruction, original.array, operands);
    node_at(b, view)->is_constant = original.is_constant;
    node_at(b, view)->constant = original.constant;
    return view;
}

static enum node_kind kind_of(const struct hlo_instruction *instruction)
{
    static const enum node_kind CUSTOM_KINDS[] = {
        [CUSTOM_UNKNOWN] = NODE_OTHER,    [CUSTOM_KERNEL] = NODE_KERNEL,
        [CUSTOM_MARKER] = NODE_FUSIBLE,   [CUSTOM_EMPTY] = NODE_FUSIBLE,
        [CUSTOM_TO_HOST] = NODE_TRANSFER, [CUSTOM_TO_DEVICE] = NODE_TRANSFER,
    };
    switch (instruction->op) {
    case HLO_CUSTOM_CALL:
        return CUSTOM_KINDS[hlo_custom(instruction)];
    case HLO_SLICE:
    case HLO_DYNAMIC_SLICE:
        return NODE_SLICE;
    case HLO_UPDATE_SLICE:
    case HLO_SCATTER:
        return NODE_UPDATE;
    case HLO_GATHER:
        return NODE_GATHER;
    case HLO_REDUCE:
        return NODE_REDUCE;
    case HLO_DOT:
    case HLO_CONVOLUTION:
        return NODE_PRODUCT;
    case HLO_ALL_GATHER:
    case HLO_ALL_REDUCE:
    case HLO_ALL_TO_ALL:
    case HLO_PERMUTE:
    case HLO_REDUCE_SCATTER:
        return NODE_COLLECTIVE;
    case HLO_SORT:
    case HLO_OTHER:
        return NODE_OTHER;
    default:
        return NODE_FUSIBLE;
    }
}

/* The instruction only hands on its first operand. */
static bool is_identity(const struct builder *b, const struct hlo_instruction *instruction,
                        struct numbers operands)
{
    if (instruction->op != HLO_CUSTOM_CALL || operands.count == 0)
        return instruction->op == HLO_IDENTITY;
    enum hlo_custom kind = hlo_custom(instruction);
    return kind == CUSTOM_MARKER ||
           kind == (node_at(b, operands.at[0])->on_host ? CUSTOM_TO_HOST : CUSTOM_TO_DEVICE);
}

static struct numbers add_operation(struct builder *b, const struct hlo_instruction *instruction,
                                    struct numbers operands)
{
    enum node_kind kind = kind_of(instruction);
    struct numbers results = new_list(b, instruction->shape.count);
    bool is_paired = kind == NODE_COLLECTIVE && operands.count == results.count;
    for (size_t i = 0; i < results.count; i++) {
        struct numbers own = is_paired ? (struct numbers){operands.at + i, 1} : operands;
        b->arrays += own.count;
        if (b->arrays > MAX_ARRAYS)
            own.count = 0;
        results.at[i] = add_node(b, kind, instruction, &instruction->shape.arrays[i], own);
        struct node *node = node_at(b, results.at[i]);
        node->is_sibling = i > 0 && !is_paired;
        node->is_constant = node->op == HLO_CONSTANT && hlo_integer(instruction, &node->constant);
        node->on_host |= kind == NODE_TRANSFER && hlo_custom(instruction) == CUSTOM_TO_HOST;
    }
    return results;
}

static struct numbers add_barrier(struct builder *b, const struct hlo_instruction *barrier,
                                  struct numbers operands)
{
    int gate = add_node(b, NODE_GATE, barrier, NULL, operands);
    struct numbers results = new_list(b, operands.count);
    for (size_t i = 0; i < operands.count; i++)
        results.at[i] = add_view(b, operands.at[i], gate);
    return results;
}

static struct numbers add_arguments(struct builder *b, const struct hlo_instruction *parameter)
{
    const struct hlo_sharding *shardings = hlo_shardings(b->arena, parameter);
    struct numbers results = new_list(b, parameter->shape.count);
    for (size_t i = 0; i < results.count; i++) {
        const struct hlo_array *array = &parameter->shape.arrays[i];
        results.at[i] = add_node(b, NODE_INPUT, parameter, array, (struct numbers){0});
        struct node *node = node_at(b, results.at[i]);
        node->is_kept = true;
        node->sharding = shardings[i];
        node->on_host = array->on_host;
    }
    if (parameter->number < b->module->entry->count)
        b->parameters[parameter->number] = results;
    return results;
}

/* Nothing changes in a loop's condition, where a counter thus stands for its first value. */
static bool may_change(const struct hlo_computation *computation, size_t index)
{
    const struct hlo_instruction *root = computation->root;
    if (root->op != HLO_TUPLE || index >= root->operand_count)
        return root->op == HLO_TUPLE;
    return root->operands[index]->op != HLO_GET_ELEMENT || root->operands[index]->number != index;
}

/* Runs `computation` in a block of its own, whose first nodes stand for the loop's values. */
static struct block *add_block(struct builder *b, const struct hlo_instruction *loop,
                               const struct hlo_computation *computation, struct numbers initial)
{
    struct block *outer = b->block;
    struct block *block = b->block = arena_array(b->arena, 1, sizeof *block);
    struct numbers inputs = new_list(b, initial.count);
    for (size_t i = 0; i < initial.count; i++) {
        const struct node *value = &outer->nodes[initial.at[i]];
        inputs.at[i] = add_node(b, NODE_INPUT, loop, &loop->shape.arrays[i], (struct numbers){0});
        struct node *input = node_at(b, inputs.at[i]);
        bool is_fixed = !may_change(computation, i);
        input->is_weight = value->is_weight && is_fixed;
        input->on_host = value->on_host;
        input->is_constant = value->is_constant && is_fixed;
        input->constant = value->constant;
    }
    int status = add_computation(b, computation, &inputs, 1, &block->results);
    b->block = outer;
    return status < 0 ? NULL : block;
}

static int result_of(const struct block *body, size_t index)
{
    const struct node *result = &body->nodes[body->results.at[index]];
    return result->kind == NODE_VIEW ? result->operands[0] : body->results.at[index];
}

/* How much a trip changes one side of the loop's comparison; NAN if that is not constant. */
static double stride_of(const struct block *body, const struct block *condition, int side)
{
    const struct node *compared = &condition->nodes[side];
    if (compared->kind != NODE_INPUT || result_of(body, (size_t)side) == side)
        return compared->is_constant ? 0 : NAN;
    const struct node *next = &body->nodes[result_of(body, (size_t)side)];
    if ((next->op != HLO_ADD && next->op != HLO_SUBTRACT) || next->operand_count != 2)
        return NAN;
    bool is_first = next->operands[0] == side;
    const struct node *step = &body->nodes[next->operands[is_first]];
    if (next->operands[!is_first] != side || !step->is_constant)
        return NAN;
    return next->op == HLO_ADD ? step->constant : -step->constant;
}

/* Of a loop that counts to a constant; NAN for any other. A counter that starts from an argument,
 * as in torch_xla's scan, is taken to start from 0. */
static double counted_trips(const struct block *body, const struct block *condition)
{
    const struct node *test = &condition->nodes[condition->results.at[0]];
    if (test->op != HLO_COMPARE || test->operand_count != 2)
        return NAN;
    const int *sides = test->operands;
    double gap = condition->nodes[sides[1]].constant - condition->nodes[sides[0]].constant;
    double pace = stride_of(body, condition, sides[0]) - stride_of(body, condition, sides[1]);
    bool is_inclusive =
        hlo_compares(test->instruction, "LE") || hlo_compares(test->instruction, "GE");
    if (pace == 0 || isnan(pace))
        return NAN;
    double trips = is_inclusive ? floor(gap / pace) + 1 : ceil(gap / pace);
    bool is_sure = condition->nodes[sides[0]].is_constant && condition->nodes[sides[1]].is_constant;
    return is_sure ? fmax(0, trips) : trips > 1 ? trips : NAN;
}

static int add_loop(struct builder *b, const struct hlo_instruction *loop, struct numbers initial,
                    struct numbers *results)
{
    if (loop->called_count != 2 || initial.count != loop->shape.count)
        return error_set(b->err, "a loop is damaged");
    struct block *body = add_block(b, loop, loop->called[0], initial);
    struct block *condition = body ? add_block(b, loop, loop->called[1], initial) : NULL;
    if (!condition)
        return -1;
    if (body->results.count != initial.count || condition->results.count != 1)
        return error_set(b->err, "a loop is damaged");
    double trips = hlo_configured(b->module, loop, "known_trip_count");
    trips = trips < 0 ? counted_trips(body, condition) : trips;
    body->has_unknown_trips = isnan(trips);
    body->trips = isnan(trips) ? 1 : trips;

    struct numbers held = new_list(b, initial.count);
    for (size_t i = 0; i < held.count; i++) {
        held.at[i] = initial.at[i];
        body->nodes[i].is_kept = result_of(body, i) == (int)i;
        if (body->nodes[i].is_kept)
            continue;
        held.at[i] = add_node(b, NODE_CARRY, loop, &loop->shape.arrays[i],
                              (struct numbers){initial.at + i, 1});
        body->nodes[i].on_host = node_at(b, held.at[i])->on_host =
            body->nodes[result_of(body, i)].on_host;
    }
    int gate = add_node(b, NODE_LOOP, loop, NULL, held);
    node_at(b, gate)->body = body;
    *results = new_list(b, held.count);
    for (size_t i = 0; i < held.count; i++)
        results->at[i] = body->nodes[i].is_kept ? held.at[i] : add_view(b, held.at[i], gate);
    return 0;
}

static double weight_of(struct builder *b, const struct hlo_computation *computation, int depth)
{
    double weight = 0;
    for (size_t i = 0; i < computation->count && ++b->arrays <= MAX_ARRAYS; i++) {
        const struct hlo_instruction *instruction = &computation->instructions[i];
        weight += instruction->shape.count == 1 ? instruction->shape.arrays->bytes : 0;
        for (size_t k = 0; k < instruction->called_count && depth < MAX_DEPTH; k++)
            weight += weight_of(b, instruction->called[k], depth + 1);
    }
    return weight;
}

static int add_conditional(struct builder *b, const struct hlo_instruction *conditional,
                           const struct numbers *operands, struct numbers *results)
{
    if (!conditional->called_count || conditional->operand_count != conditional->called_count + 1)
        return error_set(b->err, "a conditional is damaged");
    size_t dearest = 0;
    double most = 0;
    for (size_t i = 0; i < conditional->called_count; i++) {
        double weight = weight_of(b, conditional->called[i], b->depth);
        dearest = weight > most ? i : dearest;
        most = fmax(most, weight);
    }
    return add_computation(b, conditional->called[dearest], &operands[dearest + 1], 1, results);
}

static struct numbers joined(struct builder *b, const struct numbers *lists, size_t count)
{
    if (count == 1)
        return lists[0];
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += lists[i].count;
    b->arrays += total;
    struct numbers all = {b->arrays <= MAX_ARRAYS ? new_list(b, total).at : NULL, 0};
    for (size_t i = 0; all.at && i < count; i++) {
        for (size_t k = 0; k < lists[i].count; k++)
            all.at[all.count++] = lists[i].at[k];
    }
    return all;
}

static int take_element(struct builder *b, const struct hlo_instruction *instruction,
                        struct numbers tuple, struct numbers *results)
{
    if (instruction->operand_count != 1 ||
        instruction->number >= instruction->operands[0]->shape.elements)
        return error_set(b->err, "a tuple lacks an element that is used");
    const size_t *start = &instruction->operands[0]->shape.starts[instruction->number];
    *results = (struct numbers){tuple.at + start[0], start[1] - start[0]};
    return 0;
}

static int add_instruction(struct builder *b, const struct hlo_instruction *instruction,
                           const struct numbers *operands, struct numbers *results)
{
    struct numbers all = joined(b, operands, instruction->operand_count);
    if (instruction->op == HLO_GET_ELEMENT)
        return take_element(b, instruction, all, results);
    if (instruction->op == HLO_WHILE)
        return add_loop(b, instruction, all, results);
    if (instruction->op == HLO_CONDITIONAL)
        return add_conditional(b, instruction, operands, results);
    if (instruction->op == HLO_CALL && instruction->called_count == 1)
        return add_computation(b, instruction->called[0], operands, instruction->operand_count,
                               results);
    if (instruction->op == HLO_TUPLE)
        *results = all;
    else if (instruction->op == HLO_BARRIER)
        *results = add_barrier(b, instruction, all);
    else if (all.count && is_identity(b, instruction, all))
        *results = operands[0];
    else
        *results = add_operation(b, instruction, all);
    return 0;
}

/* The entry has no `arguments`: its parameters are the program's inputs. */
static int add_computation(struct builder *b, const struct hlo_computation *computation,
                           const struct numbers *arguments, size_t argument_count,
                           struct numbers *results)
{
    if (++b->depth > MAX_DEPTH)
        return error_set(b->err, "calls and loops are nested more than %d deep", MAX_DEPTH);
    SCOPED_ARENA scratch = {0};
    struct numbers *values = arena_array(&scratch, computation->count, sizeof *values);
    size_t widest = 0;
    for (size_t i = 0; i < computation->count; i++) {
        if (computation->instructions[i].operand_count > widest)
            widest = computation->instructions[i].operand_count;
    }
    struct numbers *operands = arena_array(&scratch, widest, sizeof *operands);
    for (size_t i = 0; i < computation->count; i++) {
        const struct hlo_instruction *instruction = &computation->instructions[i];
        for (size_t k = 0; k < instruction->operand_count; k++)
            operands[k] = values[instruction->operands[k] - computation->instructions];
        if (instruction->op != HLO_PARAMETER) {
            if (add_instruction(b, instruction, operands, &values[i]) < 0)
                return -1;
        } else if (!arguments) {
            values[i] = add_arguments(b, instruction);
        } else if (instruction->number < argument_count) {
            values[i] = arguments[instruction->number];
        }
        b->arrays += 1 + values[i].count;
        if (b->arrays > MAX_ARRAYS)
            return error_set(b->err, "it names arrays more than %d times", MAX_ARRAYS);
        if (values[i].count != instruction->shape.count)
            return error_set(b->err, "an instruction's shape does not match its operands");
    }
    *results = values[computation->root - computation->instructions];
    b->depth--;
    return 0;
}

static void release_donated(struct builder *b)
{
    size_t count;
    const struct hlo_donation *donations = hlo_donations(b->arena, b->module, &count);
    for (size_t i = 0; i < count; i++) {
        if (donations[i].parameter >= b->module->entry->count)
            continue;
        struct numbers inputs = b->parameters[donations[i].parameter];
        if (inputs.count == 0)
            continue;
        const struct hlo_shape *shape = &node_at(b, inputs.at[0])->instruction->shape;
        size_t index =
            donations[i].element < shape->elements ? shape->starts[donations[i].element] : 0;
        if (index < inputs.count)
            node_at(b, inputs.at[index])->is_kept = false;
    }
}

struct block *graph_build(struct arena *arena, const struct hlo_module *module, struct error *err)
{
    struct block *entry = arena_array(arena, 1, sizeof *entry);
    struct builder b = {.arena = arena, .module = module, .block = entry, .err = err};
    entry->trips = 1;
    b.parameters = arena_array(arena, module->entry->count, sizeof *b.parameters);
    if (add_computation(&b, module->entry, NULL, 0, &entry->results) < 0)
        return NULL;
    release_donated(&b);
    return entry;
}
