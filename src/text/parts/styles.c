#include "text/parts/styles.h"

#include <string.h>

#define NAME "\1"
#define ID "\2"
#define OBJECT "\3"
#define LIST "\4"
#define ARGUMENTS "\5"
#define PARAMETERS "\6"

const rmt_call_style rmt_call_styles[] = {
    {
        .sign = "<tool_call>{\"name\":\"probe\"",
        .patterns = {"<tool_call>\n" OBJECT "\n</tool_call>"},
        .arguments_key = "arguments",
    },
    {
        .sign = "<tool_call><function=probe>",
        .patterns = {"<tool_call>\n<function=" NAME ">\n" PARAMETERS "</function>\n</tool_call>"},
        .key_open = "<parameter=",
        .key_close = ">",
        .value_end = "</parameter>",
    },
    {
        .sign = "|>{\"name\":\"probe\",\"parameters\":",
        .patterns = {OBJECT, "<|python_tag|>" OBJECT},
        .arguments_key = "parameters",
        .single = true,
    },
    {
        .sign = "[TOOL_CALLS][{\"name\":\"probe\"",
        .patterns = {"[TOOL_CALLS]" LIST},
        .arguments_key = "arguments",
        .short_ids = true,
    },
    {
        .sign = "[TOOL_CALLS]probe[",
        .patterns = {"[TOOL_CALLS]" NAME "[ARGS]" ARGUMENTS, "[TOOL_CALLS]" NAME "[CALL_ID]" ID "[ARGS]" ARGUMENTS},
        .short_ids = true,
    },
    {
        .sign = "<|tool_call|>",
        .patterns = {"<|tool_call|>" LIST, "<tool_call>" LIST},
        .arguments_key = "arguments",
    },
    {
        .sign = "to=functions.probe<|channel|>",
        .patterns = {" to=functions." NAME "<|channel|>commentary json<|message|>" ARGUMENTS,
                     " to=functions." NAME "<|channel|>commentary <|constrain|> json<|message|>" ARGUMENTS,
                     "<|channel|>commentary to=functions." NAME " <|constrain|>json<|message|>" ARGUMENTS,
                     "<|channel|>commentary to=functions." NAME " json<|message|>" ARGUMENTS,
                     "<|channel|>commentary to=functions." NAME "<|message|>" ARGUMENTS},
        .single = true,
    },
};
const size_t rmt_call_style_count = RMT_COUNT(rmt_call_styles);

const rmt_reasoning_style rmt_reasoning_styles[] = {
    {.open = "<think>", .close = "</think>"},
    {.open = "[THINK]", .close = "[/THINK]"},
    {
        .open = "<|channel|>analysis<|message|>",
        .close = "<|end|>",
        .next = "<|start|>assistant",
        .final = "<|channel|>final<|message|>",
        .remark = "<|channel|>commentary<|message|>",
    },
};
const size_t rmt_reasoning_style_count = RMT_COUNT(rmt_reasoning_styles);

void rmt_call_id(const rmt_call_style *style, uint64_t hash, char id[RMT_ID_SIZE]) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    char *end = id + (style->short_ids ? RMT_SHORT_ID : RMT_ID_SIZE - 1);
    for (id = stpcpy(id, style->short_ids ? "" : "call_"); id < end; hash /= sizeof digits - 1)
        *id++ = digits[hash % (sizeof digits - 1)];
    *end = '\0';
}
