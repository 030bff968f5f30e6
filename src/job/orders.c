#include "job/handover.h"

enum { ORDERS_FRAME = 1 };

static const struct field PEER[] = {
    {FIELD(peer, worker)},
    {FIELD(peer, login.destination)},
    {FIELD(peer, login.options)},
    {0},
};

static const struct field ORDERS[] = {
    {STRUCT_FIELD(orders, spec, JOB_SPEC_FIELDS)},
    {FIELD(orders, record.id)},
    {FIELD(orders, record.target)},
    {STRUCT_FIELD(orders, plan, PLAN_FIELDS)},
    {STRUCT_FIELD(orders, survey, SURVEY_REQUEST_FIELDS)},
    {LIST_FIELD(orders, peers, peer_count, PEER)},
    {TEXT_FIELD(orders, known_hosts)},
    {0},
};

void orders_put(struct buf *out, const struct orders *orders)
{
    size_t start = wire_begin(out, ORDERS_FRAME);
    wire_put_fields(out, ORDERS, orders);
    wire_end(out, start);
}

bool orders_take(struct arena *arena, struct frame *frame, struct orders *orders)
{
    *orders = (struct orders){0};
    frame_fields(arena, frame, ORDERS, orders);
    orders->record.command = orders->spec.words;
    return frame->type == ORDERS_FRAME && !frame->malformed && plan_is_sound(&orders->plan) &&
           orders->peer_count == orders->plan.hosts.count;
}
