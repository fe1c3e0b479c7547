/* Stacking, flipping and padding with a value, which are made of other ops. */
#include "tensor/core/tensor.h"

ramet_tensor *ramet_stack(ramet_exec *exec, ramet_tensor *const *parts, size_t count, int64_t axis) {
    if (!rmt_ready(exec, "stack", parts, count) || (count && !rmt_axis(exec, "stack", &axis, parts[0]->rank + 1)))
        return NULL;
    if (!count) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "stack", "there are no tensors");
    for (size_t i = 1; i < count; i++)
        if (!rmt_has_shape(parts[i], parts[0]->shape, parts[0]->rank))
            return rmt_refuse(exec, RAMET_ERR_SHAPE, "stack", "the shapes %s and %s differ", RMT_SHAPE_TEXT(parts[0]),
                              RMT_SHAPE_TEXT(parts[i]));
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor **layers = rmt_scratch(exec, count, sizeof *layers);
    for (size_t i = 0; layers && i < count; i++) layers[i] = ramet_expand_dims(exec, parts[i], axis);
    return ramet_scope_end(exec, scope, ramet_concat(exec, layers, count, axis));
}

ramet_tensor *ramet_flip(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count) {
    if (!rmt_ready(exec, "flip", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec), rank = x->rank;
    for (size_t i = 0; i < (axes ? count : rank); i++) {
        int64_t axis = axes ? axes[i] : (int64_t)i;
        if (!rmt_axis(exec, "flip", &axis, rank)) return ramet_scope_end(exec, scope, NULL);
        for (size_t j = 0; axes && j < i; j++)
            if (axes[j] == axis || axes[j] + (int64_t)rank == axis)
                rmt_exec_report(exec, RAMET_ERR_SHAPE, "flip", "the axes %s repeat one",
                                rmt_list_to_text(axes, count).text);
        x = ramet_slice(exec, x, axis, INT64_MAX, INT64_MIN, -1);
    }
    return ramet_scope_end(exec, scope, x);
}

ramet_tensor *ramet_pad_with(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t before, int64_t after,
                             ramet_tensor *value) {
    if (!rmt_ready(exec, "pad", RMT_TENSORS(x, value)) || !rmt_axis(exec, "pad", &axis, x->rank)) return NULL;
    if (before < 0 || after < 0)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "pad", "the widths %s are negative",
                          rmt_list_to_text(RAMET_LIST(before, after)).text);
    size_t scope = ramet_scope_begin(exec);
    int64_t *shape = rmt_scratch_list(exec, x->shape, x->rank);
    ramet_tensor *parts[] = {NULL, x, NULL};
    for (size_t side = 0; shape && side < 3; side += 2) {
        shape[axis] = side ? after : before;
        parts[side] = ramet_broadcast_to(exec, ramet_cast(exec, value, x->dtype), shape, x->rank);
    }
    return ramet_scope_end(exec, scope, ramet_concat(exec, parts, 3, axis));
}
