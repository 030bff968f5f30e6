/* Keeps heartbeats going from a thread of its own while the event loop is blocked, as it is by a
 * log or a folder on a network disk. */
#pragma once

#include "io/channel.h"

/* Sends an empty frame of that type whenever the channel has gone unflushed for over `beat_ms`. */
void pacemaker_start(const struct channel *channel, int type, int beat_ms);

/* Stands for channel_flush on any channel that may have a pacemaker, lest a beat split a frame. */
void pacemaker_flush(struct channel *channel);

/* Before the channel is closed, or first thing in its `on_end`. Accepts a channel with none. */
void pacemaker_stop(const struct channel *channel);
