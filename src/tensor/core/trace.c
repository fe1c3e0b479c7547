#include "tensor/core/trace.h"

#include "tensor/autodiff/tape.h"
#include "tensor/core/map.h"

RMT_DEFINE_OP(RMT_OP_ARGUMENT, "argument", 0, 0, .is_flat = true);
RMT_DEFINE_OP(RMT_OP_CAPTURED, "captured", 0, 0, .is_flat = true);
RMT_DEFINE_OP(RMT_OP_RESULT, "result", 1, 1, .is_flat = true);
RMT_DEFINE_OP(RMT_OP_TUPLE, "tuple", 0, SIZE_MAX, .is_flat = true);

struct rmt_trace {
    rmt_trace *outer;
    rmt_recording recording;
    size_t no_grad; /* How many such scopes were open at its start. */
    rmt_map nodes;  /* By tensor. It holds each one, so that no other takes its address. */
};

static rmt_spec spec_of(const ramet_tensor *x) { return (rmt_spec){x->dtype, x->rank, x->shape}; }
static void run_out(ramet_exec *exec) { rmt_exec_report(exec, RAMET_ERR_MEMORY, "trace", "out of memory"); }

static rmt_node *associate(ramet_exec *exec, rmt_trace *trace, ramet_tensor *x, rmt_node *node) {
    if (!node || !rmt_map_add(exec, &trace->nodes, x, node)) return run_out(exec), NULL;
    ramet_retain(x);
    return node;
}

static rmt_node *add_numbered(ramet_exec *exec, rmt_trace *trace, rmt_op op, size_t number, ramet_tensor *x) {
    return associate(exec, trace, x,
                     rmt_graph_add_tensor_op(&trace->recording.graph, op, 0, RAMET_LIST((int64_t)number), spec_of(x)));
}

rmt_node *rmt_recording_capture(rmt_recording *recording, ramet_tensor *x) {
    int64_t number = (int64_t)recording->captured.count;
    if (!rmt_vector_push(&recording->captured, x)) return NULL;
    return rmt_graph_add_tensor_op(&recording->graph, RMT_OP_CAPTURED, 0, &number, 1, spec_of(ramet_retain(x)));
}

static rmt_node *node_of(ramet_exec *exec, rmt_trace *trace, ramet_tensor *x) {
    rmt_node *node = rmt_map_get(&trace->nodes, x);
    return node ? node : associate(exec, trace, x, rmt_recording_capture(&trace->recording, x));
}

static rmt_node *add_call(rmt_trace *trace, const ramet_call *call, rmt_spec spec) {
    for (size_t i = 0; i < call->input_count; i++) /* They are born before it. */
        if (!node_of(call->exec, trace, call->inputs[i])) return NULL;
    rmt_node *node = rmt_graph_add_tensor_op(&trace->recording.graph, call->op, call->input_count, call->params,
                                             call->param_count, spec);
    if (!node) return NULL;
    node->user = call->user;
    node->no_grad = call->exec->no_grad > trace->no_grad;
    for (size_t i = 0; i < call->input_count; i++)
        *rmt_node_edge(node, i) = node_of(call->exec, trace, call->inputs[i]);
    return node;
}

void rmt_trace_record(const ramet_call *call) {
    for (rmt_trace *trace = call->exec->trace; trace; trace = trace->outer) {
        rmt_node *node =
            associate(call->exec, trace, call->results[0], add_call(trace, call, spec_of(call->results[0])));
        for (size_t i = 1; node && i < call->result_count; i++) {
            rmt_node *result = add_numbered(call->exec, trace, RMT_OP_RESULT, i, call->results[i]);
            if (result) result->inputs[0] = node;
        }
    }
}

bool rmt_trace_alias(ramet_exec *exec, ramet_tensor *alias, ramet_tensor *x) {
    for (rmt_trace *trace = exec->trace; trace; trace = trace->outer)
        associate(exec, trace, alias, node_of(exec, trace, x));
    return exec->status == RAMET_OK;
}

void rmt_trace_drop(ramet_exec *exec) {
    rmt_trace *trace = exec->trace;
    exec->trace = trace->outer;
    for (size_t i = 0; i < trace->nodes.capacity; i++) ramet_release(trace->nodes.entries[i].key);
    rmt_map_free(exec, &trace->nodes);
    rmt_recording_free(&trace->recording);
    rmt_free(trace);
}

ramet_status ramet_trace_begin(ramet_exec *exec, ramet_tensor **inputs, size_t count) {
    if (!rmt_ready(exec, "trace", inputs, count)) return rmt_failure(exec);
    for (size_t i = 0; i < count; i++) {
        ramet_tensor *stand_in = rmt_alias(exec, inputs[i]);
        if (!stand_in) return exec->status;
        rmt_attach(stand_in, inputs[i]->step, inputs[i]->result);
        inputs[i] = stand_in;
    }
    rmt_trace *trace = rmt_calloc(1, sizeof *trace);
    if (!trace) return run_out(exec), RAMET_ERR_MEMORY;
    *trace = (rmt_trace){.outer = exec->trace, .recording.graph.keeps_order = true, .no_grad = exec->no_grad};
    exec->trace = trace;
    for (size_t i = 0; i < count && exec->status == RAMET_OK; i++)
        if (!rmt_vector_push(&trace->recording.arguments, add_numbered(exec, trace, RMT_OP_ARGUMENT, i, inputs[i])))
            run_out(exec);
    if (exec->status != RAMET_OK) rmt_trace_drop(exec);
    return exec->status;
}

bool rmt_trace_finish(ramet_exec *exec, ramet_tensor *const *outputs, size_t count, rmt_recording *recording) {
    if (!exec || !exec->trace) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "trace", "none is open");
    rmt_trace *trace = exec->trace;
    ramet_call tuple = {.exec = exec, .op = RMT_OP_TUPLE, .inputs = outputs, .input_count = count};
    if (rmt_ready(exec, "trace", outputs, count) &&
        !(trace->recording.graph.output = add_call(trace, &tuple, (rmt_spec){0})))
        run_out(exec);
    if (exec->status == RAMET_OK) {
        trace->recording.output_count = count;
        *recording = trace->recording;
        trace->recording = (rmt_recording){0};
    }
    rmt_trace_drop(exec);
    return exec->status == RAMET_OK;
}

void rmt_recording_free(rmt_recording *recording) {
    for (size_t i = 0; i < recording->captured.count; i++) ramet_release(recording->captured.items[i]);
    rmt_free(recording->captured.items);
    rmt_free(recording->arguments.items);
    rmt_graph_free(&recording->graph);
}
