/* Fits a damped oscillation, y = a exp(-b t) cos(c t), to measurements by gradient descent with momentum.
 * It needs the tensor library alone. */
#include <math.h>
#include <ramet/tensor.h>
#include <stdio.h>

enum { POINTS = 100, PARAMETERS = 3, STEPS = 400 };

static const double truth[PARAMETERS] = {2.5, 0.6, 3.0}, guess[PARAMETERS] = {1.0, 1.0, 2.5};

static ramet_tensor *times(ramet_exec *exec, ramet_tensor *x, double factor) {
    return ramet_multiply(exec, x, ramet_scalar(exec, RAMET_F64, factor));
}

static ramet_tensor *curve(ramet_exec *exec, ramet_tensor *parameters, ramet_tensor *t) {
    ramet_tensor *a = ramet_slice(exec, parameters, 0, 0, 1, 1);
    ramet_tensor *b = ramet_slice(exec, parameters, 0, 1, 2, 1);
    ramet_tensor *c = ramet_slice(exec, parameters, 0, 2, 3, 1);
    ramet_tensor *envelope = ramet_divide(exec, a, ramet_exp(exec, ramet_multiply(exec, b, t)));
    return ramet_multiply(exec, envelope, ramet_cos(exec, ramet_multiply(exec, c, t)));
}

/* The curve itself stands in for an instrument, with a ripple of 0.02 as its error. */
static ramet_tensor *measure(ramet_exec *exec, ramet_tensor *t) {
    ramet_tensor *exact = curve(exec, ramet_from_data(exec, RAMET_F64, RAMET_LIST(PARAMETERS), truth), t);
    return ramet_add(exec, exact, times(exec, ramet_sin(exec, times(exec, t, 50)), 0.02));
}

static ramet_tensor *fit(ramet_exec *exec, ramet_tensor *t, ramet_tensor *y) {
    ramet_tensor *parameters = ramet_track(exec, ramet_from_data(exec, RAMET_F64, RAMET_LIST(PARAMETERS), guess));
    ramet_tensor *velocity = ramet_zeros(exec, RAMET_F64, RAMET_LIST(PARAMETERS));
    for (int step = 0; step < STEPS; step++) {
        size_t scope = ramet_scope_begin(exec); /* Its end frees the step's tensors and their tape. */
        ramet_tensor *residual = ramet_subtract(exec, curve(exec, parameters, t), y);
        ramet_tensor *loss = ramet_mean(exec, ramet_square(exec, residual), RAMET_ALL_AXES, false);

        ramet_no_grad_begin(exec);
        ramet_add_into(exec, velocity, times(exec, velocity, 0.9), ramet_grad(exec, loss, parameters));
        ramet_subtract_into(exec, parameters, parameters, times(exec, velocity, 0.05));
        ramet_no_grad_end(exec);

        if (step % 100 == 0) printf("step %3d: mean squared error %.6f\n", step, ramet_item(exec, loss));
        ramet_scope_end(exec, scope, NULL);
    }
    return parameters;
}

static ramet_status run(ramet_exec *exec, double *found, ramet_error *err) {
    ramet_status status = ramet_exec_enter(exec, err);
    if (status != RAMET_OK) return status;
    ramet_tensor *t = times(exec, ramet_arange(exec, RAMET_F64, POINTS), 0.05);
    ramet_read(exec, fit(exec, t, measure(exec, t)), found, PARAMETERS * sizeof *found);
    return ramet_exec_leave(exec, err); /* The one check for every op above. */
}

int main(void) {
    ramet_error err;
    ramet_runtime *runtime = NULL;
    ramet_exec *exec = NULL;
    double found[PARAMETERS] = {0};
    ramet_status status = ramet_runtime_create(NULL, &runtime, &err);
    if (status == RAMET_OK) status = ramet_exec_create(runtime, &exec, &err);
    if (status == RAMET_OK) status = run(exec, found, &err);
    ramet_exec_free(exec);
    ramet_runtime_free(runtime);
    if (status != RAMET_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    bool is_close = true;
    for (int i = 0; i < PARAMETERS; i++) {
        printf("%c = %.3f (truly %.3f)\n", 'a' + i, found[i], truth[i]);
        is_close &= fabs(found[i] - truth[i]) < 0.01;
    }
    return is_close ? 0 : 1;
}
