/* Loops over a block have a fixed length and no branch, so that the compiler makes vectors of them. */
#include "engine/logit_row.h"

#include "base/math.h"
#include "base/memory.h"

#include <float.h>
#include <string.h>

enum { BLOCK = RMT_LOGIT_BLOCK };

bool rmt_logit_row_init(rmt_logit_row *row, const rmt_kernels *kernels, size_t size) {
    size_t blocks = rmt_div_up(size, BLOCK);
    *row = (rmt_logit_row){
        .kernels = kernels,
        .size = size,
        .blocks = blocks,
        .logits = rmt_aligned(blocks, BLOCK * sizeof(float)),
        .weights = rmt_aligned(blocks, BLOCK * sizeof(float)),
        .peaks = rmt_malloc(blocks, sizeof(float)),
        .masses = rmt_malloc(blocks, sizeof(float)),
        .picks = rmt_malloc(blocks, BLOCK * sizeof(ramet_token_value)),
        .spare = rmt_malloc(blocks, BLOCK * sizeof(ramet_token_value)),
    };
    if (!(row->logits && row->weights && row->peaks && row->masses && row->picks && row->spare)) return false;
    for (size_t i = size; i < blocks * BLOCK; i++) row->logits[i] = -INFINITY;
    return true;
}

void rmt_logit_row_free(rmt_logit_row *row) {
    rmt_free(row->logits);
    rmt_free(row->weights);
    rmt_free(row->peaks);
    rmt_free(row->masses);
    rmt_free(row->picks);
    rmt_free(row->spare);
}

bool rmt_logit_row_load(rmt_logit_row *row, const float *logits) {
    memcpy(row->logits, logits, row->size * sizeof *logits);
    for (size_t block = 0; block < row->blocks; block++) {
        const float *own = row->logits + block * BLOCK;
        int sound = 0;
        for (size_t i = 0; i < BLOCK; i++) sound += own[i] < INFINITY;
        if (sound < BLOCK) return false;
    }
    return true;
}

void rmt_logit_row_find_peaks(rmt_logit_row *row) {
    for (size_t block = 0; block < row->blocks; block++)
        row->peaks[block] = row->kernels->max(row->logits + block * BLOCK, BLOCK);
    row->top = row->kernels->max(row->peaks, row->blocks);
}

/* The top comes off first, so that a low temperature can overflow only downwards, to a weight of 0. */
static void find_exponents(float *restrict out, const float *restrict logits, float top, float sharpness) {
    for (size_t i = 0; i < BLOCK; i++) out[i] = (logits[i] - top) * sharpness;
}

/* Blocks are added as doubles: in one float sum, the long tail of small weights would be rounded away. */
void rmt_logit_row_weigh(rmt_logit_row *row, float temperature) {
    row->temperature = temperature > FLT_MIN ? temperature : FLT_MIN;
    row->mass = 0;
    for (size_t block = 0; block < row->blocks; block++) {
        float *weights = row->weights + block * BLOCK;
        find_exponents(weights, row->logits + block * BLOCK, row->top, 1 / row->temperature);
        row->masses[block] = row->kernels->exp_sum(weights, weights, 0, BLOCK);
        row->mass += row->masses[block];
    }
}

float rmt_logit_row_logit_of(const rmt_logit_row *row, double weight) {
    return (float)(row->top + row->temperature * rmt_log(weight));
}

/* ---- Sorting ---- */

/* An integer that rises as the value falls. Adding zero makes the two zeros equal. */
static uint32_t sort_key(float value) {
    uint32_t bits = 0;
    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 31 ? bits : bits ^ INT32_MAX;
}

/* A radix sort, a byte at a time: stable, and linear whatever the logits are. */
void rmt_logit_row_sort(rmt_logit_row *row) {
    uint32_t places[4][256] = {{0}};
    for (size_t i = 0; i < row->count; i++) {
        uint32_t key = sort_key(row->picks[i].value);
        for (int byte = 0; byte < 4; byte++) places[byte][key >> 8 * byte & 255]++;
    }
    for (int byte = 0; byte < 4; byte++) {
        uint32_t *place = places[byte];
        for (uint32_t digit = 0, start = 0; digit < 256; digit++) {
            uint32_t count = place[digit];
            place[digit] = start;
            start += count;
        }
        ramet_token_value *from = row->picks, *to = row->spare;
        for (size_t i = 0; i < row->count; i++) to[place[sort_key(from[i].value) >> 8 * byte & 255]++] = from[i];
        row->picks = to;
        row->spare = from;
    }
}

/* ---- Picking ---- */

void rmt_logit_row_pick_from(rmt_logit_row *row, float floor) {
    if (floor < -FLT_MAX) floor = -FLT_MAX;
    const float *logits = row->logits;
    ramet_token_value *next = row->picks;
    for (size_t block = 0; block < row->blocks; block++) {
        if (row->peaks[block] < floor) continue;
        for (size_t i = block * BLOCK; i < (block + 1) * BLOCK; i++)
            if (logits[i] >= floor) *next++ = (ramet_token_value){(ramet_token)i, logits[i]};
    }
    row->count = (size_t)(next - row->picks);
}

/* Picks the `count` best tokens, and as a rule not many more: `count` blocks reach the peak of that rank. */
static void pick_at_least(rmt_logit_row *row, size_t count) {
    float floor = -INFINITY;
    if (count == 1) {
        floor = row->top;
    } else if (count <= row->blocks) {
        for (size_t i = 0; i < row->blocks; i++) row->picks[i] = (ramet_token_value){0, row->peaks[i]};
        row->count = row->blocks;
        rmt_logit_row_sort(row);
        floor = row->picks[count - 1].value;
    }
    rmt_logit_row_pick_from(row, floor);
}

void rmt_logit_row_pick_best(rmt_logit_row *row, size_t count) {
    pick_at_least(row, rmt_max(count, 1));
    rmt_logit_row_sort(row);
    row->count = rmt_min(row->count, count);
}

/* A few tokens nearly always suffice. Failing that, those can be left out that are too light to matter even if the
 * whole row were like them. */
void rmt_logit_row_pick_mass(rmt_logit_row *row, double mass) {
    const size_t tries[] = {1, row->blocks / 8 + 1, row->blocks * 7 / 8 + 1};
    bool enough = false;
    for (size_t i = 0; i < RMT_COUNT(tries) && !enough; i++) {
        pick_at_least(row, tries[i]);
        enough = rmt_logit_row_picked_mass(row) >= mass;
    }
    if (!enough) rmt_logit_row_pick_from(row, rmt_logit_row_logit_of(row, (row->mass - mass) / (double)row->size));
    rmt_logit_row_sort(row);
    rmt_logit_row_keep_mass(row, mass);
}

void rmt_logit_row_keep_mass(rmt_logit_row *row, double mass) {
    size_t kept = 0;
    double sum = 0;
    do sum += row->weights[row->picks[kept++].token];
    while (kept < row->count && sum < mass);
    row->count = kept;
}

double rmt_logit_row_picked_mass(const rmt_logit_row *row) {
    double sum = 0;
    for (size_t i = 0; i < row->count; i++) sum += row->weights[row->picks[i].token];
    return sum;
}
