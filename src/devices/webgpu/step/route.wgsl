// Which experts rows go to. A visit is one row's to one expert, and a row's visits are in order of their scores.

struct Parameters {
    scores: Rows,
    choices: Rows, // For each visit, its expert and its weight.
    bands: Rows,
    band_count: Rows,
    rows: u32,
    chosen: u32,
    weighting: u32,
    most_bands: u32,
}
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> scores: array<f32>;
@group(0) @binding(2) var<storage, read_write> choices: array<u32>;
@group(0) @binding(3) var<storage, read_write> bands: array<u32>;
@group(0) @binding(4) var<storage, read_write> band_count: array<atomic<u32>>;

// As in rmt_mixture. A softmax of the chosen is divided by its sum when the experts' rows are summed.
const SOFTMAX_OF_ALL = 1u;

// Orders even NaNs, so that no two experts have one rank.
fn merit_of(score: f32) -> i32 {
    let magnitude = bitcast<i32>(score) & 0x7fffffff;
    return select(magnitude, -magnitude, bitcast<i32>(score) < 0);
}

fn weight_of(row: u32, score: f32, highest: f32) -> f32 {
    let share = exponential(vec4(score - highest)).x;
    if p.weighting != SOFTMAX_OF_ALL { return share; }
    var total = 0.0;
    for (var i = 0u; i < p.scores.width; i++) { total += exponential(vec4(scores[at(p.scores, row, i)] - highest)).x; }
    return share / total;
}

// An invocation finds the rank of one expert in one row. They also empty the bands, which are no more than they.
@compute @workgroup_size(GROUP_SIZE)
fn choose_experts(me: Invocation) {
    let row = number_of(me) / p.scores.width;
    let expert = number_of(me) % p.scores.width;
    if row >= p.rows { return; }
    if number_of(me) == 0 { atomicStore(&band_count[p.band_count.start], 0); }
    if number_of(me) < p.most_bands { bands[at(p.bands, number_of(me), BAND_SIZE)] = 0; }

    let score = scores[at(p.scores, row, expert)];
    var rank = 0u;
    var highest = score;
    for (var rival = 0u; rival < p.scores.width; rival++) {
        let other = scores[at(p.scores, row, rival)];
        rank += u32(merit_of(other) > merit_of(score) || (merit_of(other) == merit_of(score) && rival < expert));
        highest = max(highest, other);
    }
    if rank >= p.chosen { return; }
    choices[at(p.choices, row * p.chosen + rank, 0)] = expert;
    choices[at(p.choices, row * p.chosen + rank, 1)] = bitcast<u32>(weight_of(row, score, highest));
}

// An invocation gathers one expert's visits. The order of the bands is left to chance, and changes no result.
@compute @workgroup_size(GROUP_SIZE)
fn form_bands(me: Invocation) {
    let expert = number_of(me);
    var band = 0u;
    var size = 0u;
    for (var visit = 0u; visit < p.rows * p.chosen; visit++) {
        if choices[at(p.choices, visit, 0)] != expert { continue; }
        size %= p.bands.width - BAND_VISITS;
        if size == 0 { band = atomicAdd(&band_count[p.band_count.start], 1); }
        bands[at(p.bands, band, BAND_VISITS + size)] = visit;
        size++;
        bands[at(p.bands, band, BAND_SIZE)] = size;
        bands[at(p.bands, band, BAND_EXPERT)] = expert;
    }
}
