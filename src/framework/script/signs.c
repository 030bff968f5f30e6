#include "framework/script/signs.h"

#include "base/compiler.h"
#include "base/text.h"

#include <string.h>

#define BIT(sign) (1U << SIGN_##sign)

/* Patterns are separated by spaces. "a.b" also matches what lies within it, such as "a.b.c", and
 * "*b" matches any name that ends so. */
struct rule {
    sign_set signs;
    const char *patterns;
};

#define LIGHTNING_PACKAGES "lightning lightning_fabric pytorch_lightning"

static const struct rule IMPORTS[] = {
    {BIT(TORCH), "torch torchvision transformers diffusers timm trl"},
    {BIT(TRAINER), "trl transformers.Trainer transformers.Seq2SeqTrainer transformers.trainer"},
    {BIT(XLA_IMPORTED), "torch_xla"},
    {BIT(KERAS), "keras keras_core keras_hub keras_nlp keras_cv keras_rs"},
    {BIT(LIGHTNING), LIGHTNING_PACKAGES},
    {BIT(GPU_ONLY), "flash_attn apex cupy pycuda transformer_engine unsloth triton"},
};

static const struct rule NAMES[] = {
    {BIT(SPAWN), "torch_xla.distributed.xla_multiprocessing.spawn torch_xla.launch xmp.spawn "
                 "*.xmp.spawn accelerate.notebook_launcher accelerate.launchers.notebook_launcher"},
    {BIT(SPMD), "torch_xla.runtime.use_spmd *.xr.use_spmd"},
    {BIT(XLA_USED), "accelerate.Accelerator accelerate.PartialState accelerate.accelerator "
                    "accelerate.state transformers.Trainer transformers.Seq2SeqTrainer"},
    {BIT(JAX_COMPILED), "jax.jit jax.pmap jax.grad jax.value_and_grad jax.shard_map jax.make_mesh "
                        "jax.sharding jax.distributed jax.experimental.pjit flax.nnx flax.linen "
                        "flax.training equinox.filter_jit torchax.enable_globally "
                        "torchax.default_env"},
    {BIT(CUDA_ASKED), "torch.cuda.is_available torch.cuda.device_count"},
    {BIT(ANY_DEVICE), "torch.accelerator"},
    {BIT(EDITS_PATH), "sys.path site.addsitedir"},
};

static const struct rule CALLS[] = {
    {BIT(XLA_USED), "torch_xla"},
    {BIT(NEEDS_RANKS), "*init_process_group *init_device_mesh *init_distributed"},
    {BIT(CUDA_USED),
     "*.cuda torch.cuda.set_device torch.cuda.current_device torch.cuda.synchronize "
     "torch.cuda.get_device_name torch.cuda.get_device_properties "
     "torch.cuda.get_device_capability torch.cuda.mem_get_info torch.cuda.Stream torch.cuda.Event "
     "torch.cuda.FloatTensor torch.cuda.LongTensor"},
    {BIT(GPU_ONLY), "torch.cuda.CUDAGraph torch.cuda.graph torch.cuda.make_graphed_callables "
                    "torch.utils.cpp_extension.CUDAExtension bitsandbytes xformers.ops "
                    "transformers.BitsAndBytesConfig deepspeed.initialize"},
    {BIT(TORCH_SPAWN), "torch.multiprocessing.spawn torch.multiprocessing.start_processes"},
};

static bool matches_one(const char *name, size_t name_size, const char *pattern, size_t size)
{
    if (*pattern == '*')
        return name_size >= size - 1 &&
               !memcmp(name + name_size - (size - 1), pattern + 1, size - 1);
    return name_size >= size && !memcmp(name, pattern, size) && (!name[size] || name[size] == '.');
}

static bool matches(const char *name, const char *patterns)
{
    size_t name_size = strlen(name);
    while (patterns && *patterns) {
        size_t size = strcspn(patterns, " ");
        if (matches_one(name, name_size, patterns, size))
            return true;
        patterns += size + (patterns[size] == ' ');
    }
    return false;
}

static sign_set look_up(const char *name, const struct rule *rules, size_t count)
{
    sign_set signs = 0;
    for (size_t i = 0; i < count; i++)
        signs |= matches(name, rules[i].patterns) ? rules[i].signs : 0;
    return signs;
}

static sign_set signs_of_framework_import(const char *name)
{
    sign_set signs = 0;
    for (const struct framework *const *row = FRAMEWORKS; *row; row++)
        signs |= matches(name, (*row)->imports) ? 1U << SIGN_OF(*row) : 0;
    return signs;
}

static sign_set signs_of_framework_call(const char *name)
{
    sign_set signs = matches(name, JAX.imports) ? BIT(JAX_CALLED) : 0;
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if (matches(name, (*row)->calls))
            signs |= 1U << SIGN_OF(*row) | (matches(name, (*row)->spawn_calls) ? BIT(SPAWN) : 0);
    }
    return signs;
}

static sign_set signs_of_lightning(const char *name)
{
    if (!matches(name, LIGHTNING_PACKAGES) || !strchr(name, '.'))
        return 0;
    if (strstr(name, ".seed_everything") || strstr(name, ".utilities") || strstr(name, ".loggers"))
        return BIT(LIGHTNING_HELPER);
    return BIT(LIGHTNING_PART);
}

sign_set signs_of_import(const char *name)
{
    if (text_after(name, "transformers.Flax") || text_after(name, "diffusers.Flax"))
        return BIT(JAX);
    return look_up(name, IMPORTS, COUNT_OF(IMPORTS)) | signs_of_framework_import(name) |
           signs_of_lightning(name);
}

sign_set signs_of_name(const char *name)
{
    sign_set signs = look_up(name, NAMES, COUNT_OF(NAMES)) | signs_of_lightning(name);
    if (signs & BIT(LIGHTNING_PART) &&
        matches(name, "*.Trainer *.Fabric *.LightningCLI *.Trainer.from_argparse_args"))
        signs |= BIT(LIGHTNING_LOOP);
    if (matches(name, "trl") && text_ends_with(name, "Trainer"))
        signs |= BIT(XLA_USED);
    return signs;
}

static bool names_device(const char *text, const char *kind)
{
    const char *rest = text ? text_after(text, kind) : NULL;
    return rest && (*rest == '\0' || *rest == ':');
}

/* Only as a call's first argument: "tpu" is also a word of JAX, Lightning and many flags. */
static sign_set signs_of_device(const char *callee, const char *device)
{
    if (!matches(callee, "*.to torch.device torch.set_default_device"))
        return 0;
    if (names_device(device, "cuda"))
        return text_equal(callee, "torch.device") ? BIT(CUDA_NAMED) : BIT(CUDA_USED);
    if (names_device(device, "xla"))
        return BIT(XLA_USED);
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if ((*row)->device && names_device(device, (*row)->device))
            return 1U << SIGN_OF(*row);
    }
    return 0;
}

static sign_set signs_of_keras_backend(const char *backend)
{
    return text_equal(backend, "jax")     ? BIT(KERAS_ON_JAX)
           : text_equal(backend, "torch") ? BIT(KERAS_ON_TORCH)
                                          : BIT(KERAS_ON_OTHER);
}

sign_set signs_of_call(const char *name, const char *argument)
{
    sign_set signs = look_up(name, CALLS, COUNT_OF(CALLS)) | signs_of_framework_call(name) |
                     signs_of_device(name, argument);
    if (text_equal(argument, "nccl") && text_ends_with(name, "init_process_group"))
        signs |= BIT(CUDA_USED);
    if (argument && text_equal(name, "torch.set_default_tensor_type") &&
        matches(argument, "torch.cuda"))
        signs |= BIT(CUDA_USED);
    if (argument && text_ends_with(name, "init_device_mesh") && names_device(argument, "cuda"))
        signs |= BIT(CUDA_USED);
    if (argument && text_equal(name, "keras.config.set_backend"))
        signs |= signs_of_keras_backend(argument);
    return signs;
}

bool signs_may_have_keywords(const char *callee)
{
    return matches(callee, "torch *.to *init_process_group");
}

sign_set signs_of_keyword(const char *callee, const char *key, const char *value)
{
    bool is_cuda = text_ends_with(callee, "init_process_group")
                       ? text_equal(key, "backend") && text_equal(value, "nccl")
                       : matches(key, "device map_location") && names_device(value, "cuda");
    /* These turn themselves off where there is no GPU. */
    return is_cuda && !matches(callee, "torch.amp torch.GradScaler") ? BIT(CUDA_USED) : 0;
}

sign_set signs_of_string(const char *text, bool is_key)
{
    if (text_ends_with(text, ".cu") && strlen(text) > strlen(".cu")) /* an extension's source */
        return BIT(GPU_ONLY);
    /* os.environ["RANK"] fails where .get would not. */
    if (is_key && matches(text, "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE"))
        return BIT(NEEDS_RANKS);
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        if ((*row)->process_group && text_equal(text, (*row)->process_group))
            return 1U << SIGN_OF(*row);
    }
    return 0;
}

sign_set signs_of_setting(const char *key, const char *value)
{
    bool is_on = false;
    text_to_bool(value, &is_on);
    if (text_equal(key, "XLA_USE_SPMD"))
        return is_on ? BIT(SPMD) : 0;
    if (text_equal(key, "xla_fsdp_v2"))
        return is_on ? BIT(FSDP_V2) : 0;
    if (matches(key, "load_in_8bit load_in_4bit"))
        return is_on ? BIT(GPU_ONLY) : 0;
    if (text_equal(key, "KERAS_BACKEND"))
        return signs_of_keras_backend(value);
    if (text_equal(key, "attn_implementation"))
        return text_after(value, "flash_attention_") ? BIT(GPU_ONLY) : 0;
    if (matches(key, "device DEVICE *.device") && names_device(value, "xla"))
        return BIT(XLA_USED);
    if ((matches(key, "device DEVICE device_map *.device") && names_device(value, "cuda")) ||
        (text_equal(key, "backend") && text_equal(value, "nccl")))
        return BIT(CUDA_NAMED);
    return 0;
}

bool signs_know_package(const char *package)
{
    return look_up(package, IMPORTS, COUNT_OF(IMPORTS)) || signs_of_framework_import(package);
}
