/* Large arrays between two processes that share a socket, with a lane in each direction.
 *
 * A lane is a ring of shared memory that stays in the processor's cache. One process copies into it
 * while the other copies out. They count slots on a socket of the lane's own, so that neither spins
 * and each sees the other end. One thread at a time may send, and one may receive. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LANES_MIN_BYTES = 1 << 16 }; /* anything smaller is quicker on the socket itself */

struct lanes;

/* One end offers, and the other accepts at that point of the stream. NULL with errno set. */
struct lanes *lanes_offer(int socket);
struct lanes *lanes_accept(int socket);

/* These block, and return false if the other end has gone. Both ends must give the same sizes. */
bool lanes_send(struct lanes *lanes, const void *data, size_t size);
bool lanes_receive(struct lanes *lanes, void *data, size_t size);

/* Releases every thread that waits, at both ends. */
void lanes_shut_down(struct lanes *lanes);

void lanes_destroy(struct lanes *lanes); /* accepts NULL */
