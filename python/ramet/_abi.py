"""The C library as ctypes sees it: include/ramet/, under the same names and in the same order."""

from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

RAMET_TEXT_NO_SPECIAL = 1 << 0
RAMET_TEXT_LITERAL = 1 << 1
RAMET_TEXT_ALLOW_CONTROL = 1 << 2
RAMET_TEXT_NO_GENERATION_PROMPT = 1 << 3
RAMET_TEXT_CONTINUE = 1 << 4
RAMET_GENERATE_IGNORE_END = 1 << 8
RAMET_GENERATE_SCORE_PROMPT = 1 << 9
RAMET_GENERATE_ONE_CALL = 1 << 10
RAMET_PART_WHOLE = 1
RAMET_GRAMMAR_JSON, RAMET_GRAMMAR_SCHEMA, RAMET_GRAMMAR_REGEX, RAMET_GRAMMAR_CHOICES, RAMET_GRAMMAR_GBNF = range(5)
RAMET_FILE_NO_KV = 1 << 0
RAMET_UNSET = -1
RAMET_AT_END = c_size_t(-1).value


def _each(kind: type, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class ramet_error(Structure):
    _fields_ = (("message", c_char * 1024),)


ramet_progress_fn = CFUNCTYPE(c_bool, c_void_p, c_double)


class ramet_model_options(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size context threads workers"),
        *_each(c_char_p, "weights backend device provider isa draft weight_cache"),
        ("progress", ramet_progress_fn),
        ("progress_user", c_void_p),
    )


class ramet_model_info(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size vocabulary context layers"),
        ("embedding_width", c_size_t),
        *_each(c_uint64, "parameters weight_bytes"),
        *_each(c_char_p, "path format architecture weights backend isa device device_name weight_cache"),
        *_each(c_float, "temperature top_p min_p typical_p repetition_penalty"),
        ("top_k", c_int32),
        ("end_tokens", POINTER(c_int32)),
        ("end_token_count", c_size_t),
    )


class ramet_weight_cache_entry(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        *_each(c_char_p, "path model weights"),
        ("bytes", c_uint64),
        ("last_used", c_double),
    )


class ramet_weight_cache_listing(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("folder", c_char_p),
        *_each(c_uint64, "bytes limit"),
        ("entries", POINTER(POINTER(ramet_weight_cache_entry))),
        ("entry_count", c_size_t),
    )


class ramet_embedder_options(Structure):
    _fields_ = (*_each(c_uint32, "struct_size threads"), ("chunk", c_uint64))


class ramet_embed_input(Structure):
    _fields_ = (("text", c_char_p), ("ids", c_void_p), ("size", c_size_t))


class ramet_embed_options(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size dimensions"),
        ("normalize", c_int32),
        ("truncate", c_uint32),
        *_each(c_char_p, "pooling prompt_name prompt"),
        ("progress", ramet_progress_fn),
        ("progress_user", c_void_p),
    )


class ramet_engine_options(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size threads workers chunk draft_tokens"),
        ("kv", c_char_p),
        ("kv_memory", c_uint64),
        ("kv_host_memory", c_int64),
    )


class ramet_engine_stats(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size threads workers sessions running_turns waiting_turns"),
        *_each(c_uint64, "kv_memory kv_bytes kv_held_bytes kv_running_bytes kv_host_bytes"),
        *_each(c_uint64, "evicted_pages computed_tokens steps preemptions peak_running"),
    )


class ramet_session(Structure):
    _fields_ = (("engine", c_void_p), ("id", c_uint64))


class ramet_session_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("salt", c_uint64), ("adapter", c_void_p))


class ramet_checkpoint(Structure):
    _fields_ = _each(c_uint64, "position hash")


class ramet_token_score(Structure):
    _fields_ = (("logprob", c_float), ("is_top", c_uint32))


class ramet_token_value(Structure):
    _fields_ = (("token", c_int32), ("value", c_float))


class ramet_part(Structure):
    _fields_ = (
        ("kind", c_int),
        ("index", c_uint32),
        *_each(c_char_p, "id name"),
        ("text", c_void_p),
        ("text_size", c_size_t),
        ("flags", c_uint64),
    )


class ramet_token_event(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size choice"),
        ("token", c_int32),
        ("logprob", c_float),
        ("text", c_void_p),
        ("text_size", c_size_t),
        ("top_logprobs", POINTER(ramet_token_value)),
        ("top_logprob_count", c_size_t),
        ("parts", POINTER(ramet_part)),
        ("part_count", c_size_t),
    )


ramet_token_fn = CFUNCTYPE(c_bool, c_void_p, POINTER(ramet_token_event))


class ramet_prompt_event(Structure):
    _fields_ = (*_each(c_uint32, "struct_size choice"), *_each(c_size_t, "prompt_tokens done_tokens"))


ramet_prompt_fn = CFUNCTYPE(c_bool, c_void_p, POINTER(ramet_prompt_event))


class ramet_generate_options(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size flags"),
        *_each(c_int64, "max_tokens seed"),
        *_each(c_int32, "top_k logprobs"),
        *_each(c_float, "temperature top_p min_p typical_p repetition_penalty frequency_penalty presence_penalty"),
        ("priority", c_int32),
        ("logit_bias", POINTER(ramet_token_value)),
        ("logit_bias_count", c_size_t),
        ("stop", POINTER(c_char_p)),
        ("stop_count", c_size_t),
        ("grammar", c_void_p),
        *_each(c_char_p, "tool_choice tool_name"),
        ("on_prompt", ramet_prompt_fn),
        ("on_token", ramet_token_fn),
        ("user", c_void_p),
    )


class ramet_result(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size top_logprob_count"),
        ("text", c_void_p),
        ("text_size", c_size_t),
        ("token_ids", POINTER(c_int32)),
        ("token_count", c_size_t),
        ("finish_reason", c_char_p),
        *_each(c_size_t, "prompt_tokens cached_tokens"),
        ("seed", c_int64),
        *_each(c_double, "prefill_seconds decode_seconds decode_tokens_per_second"),
        ("logprobs", POINTER(c_float)),
        ("top_logprobs", POINTER(ramet_token_value)),
        ("prompt_logprobs", POINTER(c_float)),
        ("prompt_top_logprobs", POINTER(ramet_token_value)),
        ("stop", c_char_p),
        ("parts", POINTER(ramet_part)),
        *_each(c_size_t, "part_count proposed_tokens accepted_tokens reasoning_tokens"),
    )


class ramet_outcome(Structure):
    _fields_ = (("status", c_int), ("error", ramet_error))


class ramet_profile_options(Structure):
    _fields_ = _each(c_uint32, "struct_size trace_spans")


class ramet_profile_entry(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        *_each(c_bool, "is_op is_float"),
        *_each(c_char_p, "phase name detail"),
        *_each(c_uint64, "calls rows bytes multiply_adds"),
        ("seconds", c_double),
    )


class ramet_ceiling(Structure):
    _fields_ = (
        *_each(c_uint32, "struct_size threads"),
        *_each(c_double, "bytes_per_second multiply_adds_per_second float_multiply_adds_per_second"),
    )


_P = c_void_p  # Any pointer.

# The result's type, then those of the arguments.
PLAIN: dict[str, tuple[Any, ...]] = {
    "ramet_status_name": (c_char_p, c_int),
    "ramet_version": (c_char_p,),
    "ramet_free": (None, _P),
    "ramet_messages_free": (None, _P),
    "ramet_tokenizer_close": (None, _P),
    "ramet_tokenizer_size": (c_size_t, _P),
    "ramet_tokenizer_template": (c_char_p, _P),
    "ramet_grammar_free": (None, _P),
    "ramet_model_close": (None, _P),
    "ramet_model_describe": (POINTER(ramet_model_info), _P),
    "ramet_model_tokenizer": (_P, _P),
    "ramet_weight_cache_listing_free": (None, _P),
    "ramet_embedder_close": (None, _P),
    "ramet_adapter_close": (None, _P),
    "ramet_engine_close": (None, _P),
    "ramet_result_free": (None, _P),
    "ramet_profile_close": (None, _P),
    "ramet_profile_count": (c_size_t, _P),
}

# These return a status, and take a ramet_error after the arguments that are listed.
FALLIBLE: dict[str, tuple[Any, ...]] = {
    "ramet_messages_parse": (_P, c_size_t, _P),
    "ramet_messages_json": (_P, _P),
    "ramet_tokenizer_open": (_P, _P),
    "ramet_tokenizer_encode": (_P, _P, c_size_t, c_uint32, _P, _P),
    "ramet_tokenizer_decode": (_P, _P, c_size_t, c_uint32, _P, _P),
    "ramet_tokenizer_piece": (_P, c_int32, _P, _P),
    "ramet_tokenizer_render": (_P, _P, c_uint32, _P, _P, _P, _P),
    "ramet_grammar_compile": (_P, c_int, _P, c_size_t, _P),
    "ramet_model_open": (_P, _P, _P),
    "ramet_weight_cache_list": (_P, _P),
    "ramet_weight_cache_clear": (_P,),
    "ramet_weight_cache_set_limit": (_P, c_uint64),
    "ramet_embedder_open": (_P, _P, _P),
    "ramet_embed": (_P, _P, c_size_t, _P, _P, c_size_t, _P),
    "ramet_adapter_open": (_P, _P, _P),
    "ramet_engine_open": (_P, _P, _P),
    "ramet_engine_get_stats": (_P, _P),
    "ramet_session_create": (_P, _P, _P),
    "ramet_session_close": (ramet_session,),
    "ramet_session_append": (ramet_session, _P, c_size_t),
    "ramet_session_append_text": (ramet_session, _P, c_size_t, c_uint32),
    "ramet_session_replace": (ramet_session, _P, c_size_t),
    "ramet_session_token_count": (ramet_session, _P),
    "ramet_session_tokens": (ramet_session, _P, _P),
    "ramet_session_messages": (ramet_session, _P),
    "ramet_session_set_metadata": (ramet_session, _P, c_size_t),
    "ramet_session_metadata": (ramet_session, _P, _P),
    "ramet_session_checkpoint": (ramet_session, _P),
    "ramet_session_restore": (ramet_session, ramet_checkpoint),
    "ramet_session_rewind_by": (ramet_session, c_size_t),
    "ramet_session_rewind_to": (ramet_session, c_size_t),
    "ramet_session_reset": (ramet_session,),
    "ramet_session_fork": (ramet_session, c_size_t, _P),
    "ramet_session_save": (ramet_session, _P, c_uint32),
    "ramet_session_load": (_P, _P, c_uint32, _P, _P),
    "ramet_session_logits": (ramet_session, _P, c_size_t),
    "ramet_session_score": (ramet_session, _P, c_size_t, _P, _P, c_size_t),
    "ramet_session_generate": (ramet_session, _P, _P),
    "ramet_session_chat": (ramet_session, _P, _P, _P),
    "ramet_session_cancel": (ramet_session,),
    "ramet_batch_generate": (_P, c_size_t, _P, _P, _P),
    "ramet_batch_chat": (_P, c_size_t, _P, _P, _P, _P),
    "ramet_batch_logits": (_P, c_size_t, _P, c_size_t, _P),
    "ramet_profile_create": (_P, _P),
    "ramet_engine_set_profile": (_P, _P),
    "ramet_embedder_set_profile": (_P, _P),
    "ramet_profile_get": (_P, c_size_t, _P),
    "ramet_profile_write_trace": (_P, _P, _P),
    "ramet_model_measure_ceiling": (_P, c_uint32, _P),
}


def _load() -> CDLL:
    library = CDLL(str(Path(__file__).with_name("libramet.so")))
    for name, (result, *arguments) in (PLAIN | {name: (c_int, *types, _P) for name, types in FALLIBLE.items()}).items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()
