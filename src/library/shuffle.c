/* The permutation that torch.randperm draws from a CPU generator with a given seed. */
#include "library/sampler.h"

/* Matsumoto and Nishimura's MT19937. */
enum { WORDS = 624, MIDDLE = 397 };

struct twister {
    uint32_t words[WORDS];
    size_t next;
};

static void twister_seed(struct twister *twister, uint32_t seed)
{
    twister->next = 0;
    for (uint32_t i = 0; i < WORDS; i++) {
        twister->words[i] = seed;
        seed = 1812433253U * (seed ^ (seed >> 30)) + i + 1;
    }
}

static uint32_t twister_draw(struct twister *twister)
{
    uint32_t *words = twister->words;
    size_t at = twister->next;
    twister->next = (at + 1) % WORDS;
    uint32_t joined = (words[at] & 0x80000000U) | (words[twister->next] & 0x7fffffffU);
    words[at] = words[(at + MIDDLE) % WORDS] ^ (joined >> 1) ^ (joined & 1 ? 0x9908b0dfU : 0);

    uint32_t number = words[at];
    number ^= number >> 11;
    number ^= (number << 7) & 0x9d2c5680U;
    number ^= (number << 15) & 0xefc60000U;
    return number ^ (number >> 18);
}

static void swap(size_t *a, size_t *b)
{
    size_t held = *a;
    *a = *b;
    *b = held;
}

void shuffle_indices(uint64_t seed, size_t *order, size_t count)
{
    struct twister twister;
    twister_seed(&twister, (uint32_t)seed);
    for (size_t i = 0; i < count; i++)
        order[i] = i;

    if (count < UINT32_MAX / 20) {
        for (size_t i = 0; i + 1 < count; i++)
            swap(&order[i], &order[i + twister_draw(&twister) % (count - i)]);
        return;
    }
    /* From here on 32 bits would favour small remainders, and PyTorch changes its method. */
    for (size_t i = 0; i < count; i++) {
        uint64_t high = twister_draw(&twister);
        swap(&order[i], &order[(high << 32 | twister_draw(&twister)) % (i + 1)]);
    }
}
