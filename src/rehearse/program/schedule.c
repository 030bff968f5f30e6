#include "rehearse/program/schedule.h"

#include "rehearse/program/lifetimes.h"

/* A list scheduler. A node is *lazy* if making it early could only cost memory, as with gathered
 * weights; it then runs just before its first user. The others run by their keys, once ready. */
struct scheduler {
    const struct block *block;
    const int *keys;
    size_t *first_user; /* node i's users are users[first_user[i]] up to node i + 1's */
    int *users;
    size_t *waiting; /* for this many sources */
    size_t *visited; /* sources, on the way to running the node */
    bool *has_run;
    struct numbers heap;
    struct numbers stack;
    struct numbers order;
};

static struct numbers empty_list(struct arena *arena, size_t room)
{
    return (struct numbers){arena_array(arena, room, sizeof(int)), 0};
}

static bool is_lazy(const struct node *node)
{
    return node->is_weight || node->kind == NODE_INPUT || node->kind == NODE_CARRY ||
           node->op == HLO_ALL_GATHER || (node->kind == NODE_TRANSFER && !node->on_host);
}

static bool goes_before(const struct scheduler *s, int a, int b)
{
    return s->keys[a] != s->keys[b] ? s->keys[a] < s->keys[b] : a < b;
}

static void heap_push(struct scheduler *s, int node)
{
    size_t at = s->heap.count++;
    for (; at > 0 && goes_before(s, node, s->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
        s->heap.at[at] = s->heap.at[(at - 1) / 2];
    s->heap.at[at] = node;
}

static int heap_pop(struct scheduler *s)
{
    int *heap = s->heap.at;
    int first = heap[0];
    int last = heap[--s->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < s->heap.count; at = child) {
        child += child + 1 < s->heap.count && goes_before(s, heap[child + 1], heap[child]);
        if (!goes_before(s, heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void find_users(struct arena *arena, struct scheduler *s)
{
    const struct block *block = s->block;
    s->first_user = arena_array(arena, block->count + 2, sizeof *s->first_user);
    for (size_t i = 0; i < block->count; i++) {
        s->waiting[i] = block->nodes[i].is_stored ? block->nodes[i].source_count : 0;
        for (size_t k = 0; k < s->waiting[i]; k++)
            s->first_user[block->nodes[i].sources[k].node + 2]++;
    }
    for (size_t i = 0; i < block->count; i++)
        s->first_user[i + 2] += s->first_user[i + 1];
    s->users = arena_array(arena, s->first_user[block->count + 1], sizeof *s->users);
    for (size_t i = 0; i < block->count; i++) {
        for (size_t k = 0; k < s->waiting[i]; k++)
            s->users[s->first_user[block->nodes[i].sources[k].node + 1]++] = (int)i;
    }
}

/* The node has run, or is lazy and could. */
static void release_users(struct scheduler *s, int node)
{
    s->stack.at[s->stack.count++] = node;
    while (s->stack.count) {
        int released = s->stack.at[--s->stack.count];
        for (size_t i = s->first_user[released]; i < s->first_user[released + 1]; i++) {
            int user = s->users[i];
            if (--s->waiting[user] > 0)
                continue;
            if (is_lazy(&s->block->nodes[user]))
                s->stack.at[s->stack.count++] = user;
            else
                heap_push(s, user);
        }
    }
}

static void run_with_sources(struct scheduler *s, int wanted)
{
    if (!s->has_run[wanted])
        s->stack.at[s->stack.count++] = wanted;
    while (s->stack.count) {
        int index = s->stack.at[s->stack.count - 1];
        const struct node *node = &s->block->nodes[index];
        if (s->visited[index] == node->source_count) {
            s->has_run[index] = true;
            s->order.at[s->order.count++] = index;
            s->stack.count--;
            continue;
        }
        int source = node->sources[s->visited[index]++].node;
        if (!s->has_run[source])
            s->stack.at[s->stack.count++] = source;
    }
}

static struct numbers order_by(struct arena *arena, const struct block *block, const int *keys)
{
    SCOPED_ARENA scratch = {0};
    struct scheduler s = {
        .block = block,
        .keys = keys,
        .waiting = arena_array(&scratch, block->count, sizeof *s.waiting),
        .visited = arena_array(&scratch, block->count, sizeof *s.visited),
        .has_run = arena_array(&scratch, block->count, sizeof *s.has_run),
        .heap = empty_list(&scratch, block->count),
        .stack = empty_list(&scratch, block->count),
        .order = empty_list(arena, block->count),
    };
    find_users(&scratch, &s);
    for (int i = 0; i < (int)block->count; i++) {
        const struct node *node = &block->nodes[i];
        if (node->kind == NODE_INPUT)
            run_with_sources(&s, i);
        if (node->is_stored && node->source_count == 0 && is_lazy(node))
            release_users(&s, i);
        else if (node->is_stored && node->source_count == 0)
            heap_push(&s, i);
    }
    while (s.heap.count) {
        int next = heap_pop(&s);
        run_with_sources(&s, next);
        release_users(&s, next);
    }
    for (int i = 0; i < (int)block->count; i++) {
        if (block->nodes[i].is_stored)
            run_with_sources(&s, i);
    }
    return s.order;
}

/* The longest chain of stored nodes that follows each. Running the lowest first finishes side
 * branches, such as a weight's gradient, before the main line goes on. */
static int *heights_of(struct arena *arena, const struct block *block)
{
    int *heights = arena_array(arena, block->count, sizeof *heights);
    for (size_t i = block->count; i-- > 0;) {
        const struct node *node = &block->nodes[i];
        for (size_t k = 0; k < node->source_count && node->is_stored; k++) {
            if (heights[node->sources[k].node] <= heights[i])
                heights[node->sources[k].node] = heights[i] + 1;
        }
    }
    return heights;
}

void schedule_choose(struct arena *arena, struct block *block)
{
    for (size_t i = 0; i < block->count; i++) {
        if (block->nodes[i].body)
            schedule_choose(arena, block->nodes[i].body);
    }
    SCOPED_ARENA scratch = {0};
    const int *candidates[] = {numbers_below(&scratch, block->count).at,
                               heights_of(&scratch, block)};
    struct numbers best = {0};
    double least = 0;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        block->order = order_by(arena, block, candidates[i]);
        double peak = lifetimes_peak(block, AS_COUNTED(RECOMPUTE_NOTHING), NULL, NULL);
        if (i == 0 || peak < least) {
            best = block->order;
            least = peak;
        }
    }
    block->order = best;
}
