#include "virtual/executor/exports.h"

struct lanes *executor_offer_lanes(int socket)
{
    return lanes_offer(socket);
}

bool executor_send(struct lanes *lanes, const void *data, size_t size)
{
    return lanes_send(lanes, data, size);
}

bool executor_receive(struct lanes *lanes, void *data, size_t size)
{
    return lanes_receive(lanes, data, size);
}
