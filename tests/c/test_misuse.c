/* Wrong calls of the tensor API. Each is refused with its cause, and leaves the exec usable. */
#include "ramet/tensor.h"
#include "support/tensors.h"

#include <dlpack/dlpack.h>

static ramet_tensor *matrix(int64_t rows, int64_t columns) {
    return ramet_zeros(exec, RAMET_F64, RAMET_LIST(rows, columns));
}

TEST(a_runtime_refuses_options_out_of_range) {
    ramet_runtime *made = NULL;
    ramet_runtime_options options = {sizeof options, .threads = SIZE_MAX};
    CHECK_FAILS(ramet_runtime_create(&options, &made, &err), RAMET_ERR_LIMIT, "threads were asked for");
    options = (ramet_runtime_options){sizeof options, .device = (ramet_device)3};
    CHECK_FAILS(ramet_runtime_create(&options, &made, &err), RAMET_ERR_ARGUMENT, "3 is not a device");
    assert_null(made);
}

TEST(memory_that_does_not_fit_a_tensor_is_left_alone) {
    double room[3] = {7, 7, 7};
    char *unaligned = (char *)room + 1;
    CHECK_REFUSED(ramet_read(exec, VALUES(1, 2), room, sizeof room), RAMET_ERR_SHAPE, "f64 [2] is not 24 bytes");
    CHECK_REFUSED(ramet_read(exec, VALUES(1, 2), unaligned, 16), RAMET_ERR_ARGUMENT, "not aligned for f64");
    CHECK_REFUSED(ramet_borrow(exec, RAMET_F64, RAMET_LIST(2), NULL, unaligned, NULL, NULL), RAMET_ERR_ARGUMENT,
                  "not aligned for f64");
    CHECK_REFUSED(ramet_item(exec, VALUES(1, 2)), RAMET_ERR_SHAPE, "is not one real number");
    CHECK_REFUSED(ramet_zeros(exec, (ramet_dtype)99, RAMET_LIST(1)), RAMET_ERR_DTYPE, "99 is not an element type");
    CHECK_VALUES(ramet_from_data(exec, RAMET_F64, RAMET_LIST(3), room), 7, 7, 7);
}

static void never_delete(DLManagedTensor *managed) { fail_msg("%p was deleted", (void *)managed); }

TEST(a_foreign_tensor_that_is_refused_stays_its_owners) {
    float data[4] = {0};
    DLManagedTensor managed = {{.data = data, .device = {kDLCUDA, 0}, .dtype = {kDLFloat, 32, 1}},
                               .deleter = never_delete};
    CHECK_REFUSED(ramet_from_dlpack(exec, &managed), RAMET_ERR_FOREIGN, "type 2, not the CPU");
    managed.dl_tensor.device.device_type = kDLCPU;
    managed.dl_tensor.dtype.lanes = 4;
    CHECK_REFUSED(ramet_from_dlpack(exec, &managed), RAMET_ERR_DTYPE, "32 bits and 4 lanes");
}

TEST(shapes_that_do_not_fit_an_op_are_named) {
    const int64_t first[] = {0, 1}, twice[] = {0, 0};
    CHECK_REFUSED(ramet_contract(exec, matrix(2, 3), matrix(3, 2), first, first, 0, 1), RAMET_ERR_SHAPE,
                  "axis 0 of [2, 3] does not match axis 0 of [3, 2]");
    CHECK_REFUSED(ramet_contract(exec, matrix(2, 2), matrix(2, 2), twice, first, 1, 1), RAMET_ERR_SHAPE, "repeat one");
    CHECK_REFUSED(ramet_contract(exec, matrix(2, 2), VALUES(1, 2), first, first, 1, 1), RAMET_ERR_SHAPE,
                  "[2] has not been given 1 batch and 1 summed axes");
    CHECK_REFUSED(ramet_pad_with(exec, VALUES(1), 0, -1, 0, ramet_scalar(exec, RAMET_F64, 1)), RAMET_ERR_SHAPE,
                  "are negative");
    CHECK_REFUSED(ramet_dynamic_update(exec, matrix(4, 2), ramet_scalar(exec, RAMET_I64, 0), VALUES(1, 2), 0),
                  RAMET_ERR_SHAPE, "[2] is no stretch of [4, 2]");
    CHECK_REFUSED(ramet_random_integers(exec, (ramet_random_key){0}, 5, 5, RAMET_LIST(1)), RAMET_ERR_ARGUMENT,
                  "no integer is in [5, 5)");
}

TEST(a_gradient_is_of_one_float_and_for_a_leaf) {
    ramet_tensor *leaf = ramet_track(exec, VALUES(1, 2)), *squares = ramet_square(exec, leaf);
    CHECK_REFUSED(ramet_backward(exec, squares), RAMET_ERR_SHAPE, "the loss is f64 [2], not one float");
    CHECK_REFUSED(ramet_gradient(exec, squares), RAMET_ERR_ARGUMENT, "not a tracked leaf");
    ramet_backward(exec, ramet_sum(exec, squares, RAMET_ALL_AXES, false));
    CHECK_VALUES(ramet_gradient(exec, leaf), 2, 4);
}

TEST(a_program_takes_only_what_it_was_traced_with) {
    ramet_tensor *x = VALUES(1, 2);
    ramet_trace_begin(exec, &x, 1);
    ramet_tensor *y = ramet_square(exec, x), *longer = VALUES(1, 2, 3), *two[] = {VALUES(3, 4), x};
    ramet_program *program = ramet_trace_end(exec, &y, 1);
    CHECK_REFUSED(ramet_program_run(exec, program, two, 2, &y, 1), RAMET_ERR_ARGUMENT, "1 outputs, not 2 and 1");
    CHECK_REFUSED(ramet_program_run(exec, program, &longer, 1, &y, 1), RAMET_ERR_SHAPE, "is f64 [3], not f64 [2]");
    assert_null(y);
    ramet_program_run(exec, program, two, 1, &y, 1);
    CHECK_VALUES(y, 9, 16);
    ramet_program_free(program);
}

/* Asks for as many results as its parameter says. */
static ramet_status scalars(ramet_call *call) {
    for (int64_t i = 0; i < call->params[0]; i++) RMT_TRY(ramet_call_result(call, RAMET_F64, NULL, 0));
    return RAMET_OK;
}

static ramet_status leave_unwritten(ramet_call *call __attribute__((unused))) { return RAMET_OK; }

static ramet_status register_scalars(ramet_runtime *in, const char *name, ramet_rule *kernel, const ramet_op **op) {
    ramet_op_definition definition = RAMET_OP_DEFINITION_INIT;
    definition.name = name;
    definition.shape = scalars;
    definition.kernel = kernel;
    return ramet_op_register(in, &definition, op, &err);
}

TEST(an_extension_is_whole_and_has_a_name_of_its_own) {
    const ramet_op *op = NULL;
    CHECK_FAILS(register_scalars(runtime, "scalars", NULL, &op), RAMET_ERR_ARGUMENT, "and a kernel");
    CHECK_FAILS(register_scalars(runtime, "exp", leave_unwritten, &op), RAMET_ERR_ARGUMENT, "already an op 'exp'");
    CHECK_OK(register_scalars(runtime, "scalars", leave_unwritten, &op));
    CHECK_FAILS(register_scalars(runtime, "scalars", leave_unwritten, &op), RAMET_ERR_ARGUMENT, "already an op");
}

TEST(an_extension_is_held_to_its_definition_and_its_runtime) {
    const ramet_op *op = NULL;
    ramet_tensor *inputs[] = {VALUES(1), VALUES(2)}, *results[RAMET_MAX_RESULTS];
    CHECK_OK(register_scalars(runtime, "scalars", leave_unwritten, &op));
    assert_non_null(ramet_apply(exec, op, inputs, 1, RAMET_LIST(RAMET_MAX_RESULTS), results));
    CHECK_REFUSED(ramet_apply(exec, op, inputs, 1, RAMET_LIST(RAMET_MAX_RESULTS + 1), results), RAMET_ERR_LIMIT,
                  "more than 8 results");
    CHECK_REFUSED(ramet_apply(exec, op, inputs, 2, RAMET_LIST(1), results), RAMET_ERR_ARGUMENT, "not take 2 inputs");
    CHECK_REFUSED(ramet_apply(exec, op, inputs, 1, NULL, 1, results), RAMET_ERR_ARGUMENT, "is NULL");

    ramet_runtime *other = NULL;
    CHECK_OK(ramet_runtime_create(NULL, &other, &err));
    CHECK_OK(register_scalars(other, "scalars", leave_unwritten, &op));
    CHECK_REFUSED(ramet_apply(exec, op, inputs, 1, RAMET_LIST(1), results), RAMET_ERR_FOREIGN, "of another runtime");
    ramet_runtime_free(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_runtime_refuses_options_out_of_range),
        TENSOR_TEST(memory_that_does_not_fit_a_tensor_is_left_alone),
        TENSOR_TEST(a_foreign_tensor_that_is_refused_stays_its_owners),
        TENSOR_TEST(shapes_that_do_not_fit_an_op_are_named),
        TENSOR_TEST(a_gradient_is_of_one_float_and_for_a_leaf),
        TENSOR_TEST(a_program_takes_only_what_it_was_traced_with),
        TENSOR_TEST(an_extension_is_whole_and_has_a_name_of_its_own),
        TENSOR_TEST(an_extension_is_held_to_its_definition_and_its_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
