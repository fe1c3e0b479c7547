#include "engine/embed_inputs.h"

#include "text/utf8.h"

static ramet_status append_text(rmt_bytes *all, const char *text, size_t size, bool lowercase, ramet_error *err) {
    if (size > RMT_TOKENIZER_MAX_TEXT)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a text of %zu bytes; the limit is %d", size, RMT_TOKENIZER_MAX_TEXT);
    RMT_TRY(rmt_utf8_check(text, size, "the text", err));
    bool ok = rmt_bytes_append(all, text, lowercase ? 0 : size);
    for (size_t at = 0; ok && lowercase && at < size; at += rmt_utf8_size(text[at])) {
        uint8_t lower[4];
        ok = rmt_bytes_append(all, lower,
                              (size_t)utf8proc_encode_char(utf8proc_tolower(rmt_utf8_code(text + at)), lower));
    }
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

/* all->text holds the prompt, before and after. */
static ramet_status add_text(rmt_embed_inputs *all, const ramet_model *model, ramet_embed_input input,
                             size_t *prompt_count, ramet_error *err) {
    size_t prompt_size = all->text.count;
    RMT_TRY(append_text(&all->text, input.text, input.size, model->pooling.lowercases, err));
    *prompt_count = prompt_size;
    rmt_encode_request request = {.text = all->text.items,
                                  .size = all->text.count,
                                  .add_special = true,
                                  .literal = &(rmt_span){prompt_size, all->text.count},
                                  .literal_count = 1,
                                  .marks = prompt_count,
                                  .mark_count = prompt_size != 0};
    all->text.count = prompt_size;
    return rmt_tokenizer_encode(rmt_chat_tokenizer(model->tokenizer), &request, &all->ids, err);
}

static ramet_status add_ids(rmt_embed_inputs *all, const ramet_token *ids, size_t count, ramet_error *err) {
    if (count) RMT_REQUIRE(ids, err);
    for (size_t i = 0; i < count; i++)
        if (!rmt_vector_push(&all->ids, ids[i])) return rmt_fail_memory(err);
    return RAMET_OK;
}

/* A text that is cut keeps the tokens that close it. */
static ramet_status fit(rmt_embed_inputs *all, rmt_embed_item *item, size_t most, size_t closing, bool truncate,
                        ramet_error *err) {
    item->count = all->ids.count - item->begin;
    if (!item->count) return rmt_fail(err, RAMET_ERR_ARGUMENT, "it has no tokens");
    if (item->count > most && (!truncate || closing >= most))
        return rmt_fail(err, RAMET_ERR_CONTEXT,
                        "it has %zu tokens, but the model takes %zu; shorten it, or ask to truncate", item->count,
                        most);
    if (item->count > most) {
        ramet_token *ids = all->ids.items + item->begin;
        memmove(ids + most - closing, ids + item->count - closing, closing * sizeof *ids);
        all->ids.count = item->begin + (item->count = most);
    }
    item->prompt_count = rmt_min(item->prompt_count, item->count - 1);
    return RAMET_OK;
}

static ramet_status add_input(rmt_embed_inputs *all, const ramet_model *model, ramet_embed_input input, bool truncate,
                              ramet_error *err) {
    rmt_embed_item item = {.begin = all->ids.count};
    size_t closing = input.text ? rmt_tokenizer_closing_count(rmt_chat_tokenizer(model->tokenizer)) : 0;
    RMT_TRY(input.text ? add_text(all, model, input, &item.prompt_count, err)
                       : add_ids(all, input.ids, input.size, err));
    RMT_TRY(fit(all, &item, model->info.context, closing, truncate, err));
    RMT_TRY(rmt_model_check_tokens(model, 0, all->ids.items + item.begin, item.count, err));
    return rmt_vector_push(&all->items, item) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_embed_inputs_read(rmt_embed_inputs *all, const ramet_model *model, const ramet_embed_input *inputs,
                                   size_t count, const ramet_embed_options *options, ramet_error *err) {
    const char *prompt = options->prompt;
    if (prompt && options->prompt_name)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "give a prompt or the name of one, not both");
    if (!prompt) RMT_TRY(rmt_pooling_prompt(&model->pooling, options->prompt_name, &prompt, err));
    ramet_status status = append_text(&all->text, prompt, strlen(prompt), model->pooling.lowercases, err);
    RMT_TRY(rmt_within(err, status, "the prompt"));
    for (size_t i = 0; i < count; i++) {
        status = add_input(all, model, inputs[i], options->truncate, err);
        RMT_TRY(rmt_within(err, status, "input %zu", i));
    }
    return RAMET_OK;
}

void rmt_embed_inputs_free(rmt_embed_inputs *all) {
    rmt_free(all->ids.items);
    rmt_free(all->items.items);
    rmt_free(all->text.items);
}
