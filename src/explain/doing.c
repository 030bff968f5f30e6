/* What a stalled rank is doing, judged from its stack and the tracer's counts. */
#include "explain/stall.h"

#include "base/text.h"

#include <string.h>

static bool has_any_function(const struct stack *stack, struct strings functions)
{
    for (size_t i = 0; i < functions.count; i++) {
        if (stack_has_function(stack, functions.items[i]))
            return true;
    }
    return false;
}

static bool has_function_in(const struct stack *stack, const char *function, const char *file)
{
    for (size_t i = 0; i < stack->depth; i++) {
        if (text_equal(stack->frames[i].function, function) &&
            text_ends_with(stack->frames[i].file, file))
            return true;
    }
    return false;
}

static bool is_joining(const struct stack *stack)
{
    return has_function_in(stack, "initialize", "jax/_src/distributed.py") ||
           has_any_function(stack, STRINGS("initialize_multiprocess", "get_xla_supported_devices",
                                           "init_process_group", "make_tpu_client", "_init_backend",
                                           "share_master_address"));
}

static bool is_ending(const struct stack *stack)
{
    return stack->has_finished || has_function_in(stack, "_shutdown", "/threading.py") ||
           has_function_in(stack, "shutdown", "jax/_src/distributed.py") ||
           has_any_function(stack,
                            STRINGS("_prepare_to_exit", "wait_for_tokens", "_shutdown_runtime"));
}

/* A call into C leaves no frame, so only the line that makes it shows what it is. */
static bool is_exchanging(const struct stack_frame *innermost)
{
    struct strings packages =
        STRINGS("torch_xla/", "torch_tpu/", "torch/distributed/", "torch/autograd/",
                "torch/nn/parallel/", "torch/cuda/", "torch/_tensor", "accelerate/", "jax/");
    struct strings calls =
        STRINGS(".item(", ".cpu(", ".tolist(", ".numpy(", ".wait(", "block_until_ready(", "float(",
                "int(", ".to(", "asarray(", "np.array(");
    const char *library = stack_frame_library(innermost);
    for (size_t i = 0; library && i < packages.count; i++) {
        if (text_after(library, packages.items[i]))
            return true;
    }
    for (size_t i = 0; innermost->source && i < calls.count; i++) {
        const char *found = strstr(innermost->source, calls.items[i]);
        if (found && !strstr(innermost->source, "sleep(") &&
            (*found == '.' || found == innermost->source || !strchr("r_", found[-1])))
            return !library || !text_after(library, "threading.py");
    }
    return false;
}

enum doing member_doing(const struct member *member)
{
    const struct stack *stack = &member->stack;
    const struct trace_counts *trace = member->trace;
    if (member->has_exited)
        return DOING_EXITED;
    if (stack->is_stopped)
        return DOING_STOPPED;
    if (is_joining(stack) || (trace && trace->opening))
        return DOING_JOINING;
    /* A rank may run off the end of the script while its device is still in a collective. */
    if (trace && trace->launches > trace->finished)
        return DOING_EXCHANGING;
    if (is_ending(stack))
        return DOING_FINISHED;
    return stack->depth > 0 && is_exchanging(stack->frames) ? DOING_EXCHANGING : DOING_OTHER;
}
