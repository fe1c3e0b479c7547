/* A smaller model with the same vocabulary. Each station has an engine for it, on the station's own threads, in which
 * a proposal is a short turn of its own. That engine's prefix cache is all that is kept from one to the next. */
#include "engine/scheduler.h"
#include "engine/speculation/proposer.h"

/* Steps that the draft may spend on tokens it has not seen, before the others in the batch get their next token. */
enum { CATCH_UP_STEPS = 4 };

typedef struct {
    ramet_engine *engine; /* The station's. */
    rmt_goal *goals;      /* These have a place for each guess. */
    rmt_session *sessions;
    ramet_outcome *outcomes;
} drafter;

static void close_drafter(void *state) {
    drafter *d = state;
    rmt_free(d->goals);
    rmt_free(d->sessions);
    rmt_free(d->outcomes);
    rmt_free(d);
}

static ramet_status open_drafter(const ramet_engine *engine, const rmt_station *station, void **state,
                                 ramet_error *err) {
    drafter *d = *state = rmt_calloc(1, sizeof *d);
    if (!d) return rmt_fail_memory(err);
    d->goals = rmt_calloc(engine->chunk, sizeof *d->goals);
    d->sessions = rmt_calloc(engine->chunk, sizeof *d->sessions);
    d->outcomes = rmt_calloc(engine->chunk, sizeof *d->outcomes);
    d->engine = station->draft;
    return d->goals && d->sessions && d->outcomes ? RAMET_OK : rmt_fail_memory(err);
}

static void survey(rmt_guess *guess) {
    const rmt_goal *goal = guess->goal;
    const ramet_model_info *target = &goal->turn.engine->model->info,
                           *draft = &goal->turn.engine->model->draft.model->info;
    guess->most = rmt_min(guess->most, draft->context - rmt_min(draft->context, goal->known));
    /* Two models may pad one vocabulary to different sizes. */
    for (size_t i = 0; draft->vocabulary < target->vocabulary && i < goal->known; i++)
        if ((uint32_t)goal->tokens[i] >= draft->vocabulary) guess->most = 0;
}

static ramet_status receive(rmt_goal *own, size_t position, const float *logits, rmt_sampler *sampler) {
    own->is_over = !rmt_guess_draw(own->user, logits, own->turn.engine->model->info.vocabulary, sampler);
    if (!own->is_over) own->known = position + 2;
    return RAMET_OK;
}

static bool propose(void *state, rmt_guess *guesses, size_t count) {
    drafter *d = state;
    size_t steps = CATCH_UP_STEPS;
    uint64_t usual_rows = d->engine->computed_tokens;
    for (size_t i = 0; i < count; i++) {
        const rmt_goal *goal = guesses[i].goal;
        d->sessions[i] = (rmt_session){.salt = goal->turn.session->salt};
        d->outcomes[i].status = RAMET_OK;
        d->goals[i] = (rmt_goal){.turn = {.engine = d->engine, .session = &d->sessions[i]},
                                 .outcome = &d->outcomes[i],
                                 .receive = receive,
                                 .user = &guesses[i],
                                 .tokens = goal->tokens,
                                 .anchor = goal->known - 1,
                                 .scored = goal->known - 1,
                                 .known = goal->known};
        steps = rmt_max(steps, CATCH_UP_STEPS + guesses[i].width);
        usual_rows += guesses[i].width + RMT_MOST_AHEAD;
    }
    rmt_caller caller;
    rmt_caller_join(&caller, d->engine, d->goals, count);
    for (uint64_t last_step = d->engine->steps + steps; rmt_caller_wait(&caller) && d->engine->steps < last_step;) {}
    for (rmt_goal *own = d->goals; own < d->goals + count; own++) {
        rmt_caller_withdraw(&caller, own);
        rmt_claim_free(&own->claim);
        rmt_table_free(&d->engine->cache, &own->turn.pages);
    }
    rmt_caller_leave(&caller);
    return d->engine->computed_tokens <= usual_rows;
}

const rmt_proposer rmt_model_proposer = {
    .open = open_drafter, .close = close_drafter, .survey = survey, .propose = propose};
