/* What the virtual TPU's plugin says to the pod, and then to the executor, over one Unix socket.
 *
 * The pod answers until every process of the slice has joined, and then hands the sockets to an
 * executor. python/slicerun/_executor/wire.py is the other copy of these numbers.
 *
 * A `list` is a u32 count and that many items. A `shape` is a u32 PJRT element type and a list of
 * u64 sizes. `data` is a u64 size; the bytes themselves follow the frame, so that arrays are
 * neither copied into one nor limited by its size. From LANES_MIN_BYTES on they go through the
 * lanes that the executor offers after TPU_READY, and not through the socket. The plugin numbers
 * requests, buffers and programs from one u64 counter, so it never waits for a handle. A `route` is
 * a u32 source device, a u32 target device and a u64 that both ends give to one transfer.
 *
 * In a rehearsal, an array of more than TPU_REHEARSED_BYTES (as the host holds it) has no bytes.
 * Its `data` in TPU_WRITE and TPU_STAND_IN has the size 0, and the plugin reads it as all ones.
 * The executor is told only of the running process's devices, and has written
 * FOLDER/programs/ID.pb before it answers the TPU_COMPILE whose request is ID, in decimal. A
 * transfer to any other device is dropped, and one from such a device brings a stand-in. */
#pragma once

/* The folder that stands for a virtual host, and the pod's socket within it. */
#define VIRTUAL_HOST_VARIABLE "SLICERUN_VIRTUAL_HOST"
#define VIRTUAL_HOST_SOCKET "tpu.sock"

/* The "address:port" of that host's metadata server. */
#define VIRTUAL_METADATA_VARIABLE "SLICERUN_VIRTUAL_METADATA"

/* The id of the process whose children compile and run the programs. */
#define VIRTUAL_DRIVER_VARIABLE "SLICERUN_VIRTUAL_DRIVER"

/* In a rehearsal, its folder. */
#define REHEARSAL_VARIABLE "SLICERUN_REHEARSAL"

enum {
    TPU_PROTOCOL_VERSION = 4,
    TPU_MAX_DEVICES = 128, /* each is a jaxlib client, with threads of its own */
    TPU_ONLY_SLICE = 0xffff,
    TPU_REHEARSED_BYTES = 1 << 20,
};

enum tpu_message {
    /* To the pod. */
    TPU_CLAIM = 1,     /* u32 version, list of string: libtpu's variables as NAME=value */
    TPU_JOIN = 2,      /* the locks are held */
    TPU_DESCRIBE = 32, /* instead of both: u32 version, string topology name, u32 slices */

    /* From the pod. */
    TPU_LOCKS = 3, /* list of (string path, string error if another process holds it) */
    TPU_SLICE = 4, /* string device kind, string description, u64 HBM per device, u32 process,
                      list of (u32 process, u32 x, y, z, u32 core, u32 cores, u32 slice or
                      TPU_ONLY_SLICE), in id order */

    /* From either. */
    TPU_NOTE = 5, /* string for the user's stderr */
    TPU_HALT = 6, /* u32 PJRT error code, string: all work fails with this from now on */

    /* To the executor. */
    TPU_COMPILE = 7,    /* u64 request (which names the program), string format, bytes code,
                           bytes options, bytes from TPU_SAVE or none. Answered as program.c
                           reads it */
    TPU_WRITE = 8,      /* u64 buffer, u32 device, shape, data */
    TPU_READ = 9,       /* u64 request, u64 buffer. Answered with data */
    TPU_COPY = 10,      /* u64 request, u64 new buffer, u32 device, u64 source buffer */
    TPU_EXECUTE = 11,   /* u64 request, u64 program, u32 device, u64 first output buffer,
                           list of u64 argument, list of u32 index that must not be donated */
    TPU_FREE = 12,      /* list of u64 buffer or program */
    TPU_HOST_DATA = 13, /* u32 device, string error or "", data: answers the two TPU_HOST_* */
    TPU_SAVE = 19,      /* u64 request, u64 program. Answered with bytes that spare a compile */
    TPU_SEND = 20,      /* u64 request, u64 buffer, route: gives an array to another process */
    TPU_RECEIVE = 21,   /* u64 request, u64 new buffer, route, shape */

    /* From the executor. */
    TPU_READY = 14,     /* list of u32: its StableHLO version */
    TPU_DONE = 15,      /* u64 request, then what that request is answered with */
    TPU_FAILED = 16,    /* u64 request, u32 PJRT error code, string */
    TPU_HOST_SEND = 17, /* u64 request, u64 channel, data: a running program sends to the host */
    TPU_HOST_RECV = 18, /* u64 request, u64 channel, u64 size: it waits for the host */
    TPU_STAND_IN = 22,  /* u64 request, data: a rehearsal's TPU_DONE for a TPU_READ of a value
                           that the slice would not have computed */
};
