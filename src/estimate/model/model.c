#include "estimate/model/model.h"

const char *model_family_name(enum model_family family)
{
    static const char *const names[] = {
        [FAMILY_UNKNOWN] = NULL,
        [FAMILY_GPT2] = "GPT-2",
        [FAMILY_LLAMA] = "LLaMA",
        [FAMILY_MISTRAL] = "Mistral",
        [FAMILY_MIXTRAL] = "Mixtral",
        [FAMILY_QWEN2] = "Qwen 2",
        [FAMILY_QWEN2_MOE] = "Qwen 2 MoE",
        [FAMILY_QWEN3] = "Qwen 3",
        [FAMILY_QWEN3_MOE] = "Qwen 3 MoE",
        [FAMILY_GEMMA] = "Gemma",
        [FAMILY_GEMMA2] = "Gemma 2",
        [FAMILY_GEMMA3] = "Gemma 3",
        [FAMILY_BERT] = "BERT",
        [FAMILY_T5] = "T5",
    };
    return names[family];
}

void model_note(struct arena *arena, struct model *model, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    strings_push(arena, &model->notes, arena_vprintf(arena, format, args));
    va_end(args);
}
