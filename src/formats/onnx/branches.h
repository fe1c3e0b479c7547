/* The branches of an If. Optimum can merge two models into one file as those: one for the first tokens, and one that
 * takes a past. */
#ifndef RMT_FORMATS_ONNX_BRANCHES_H
#define RMT_FORMATS_ONNX_BRANCHES_H

#include "formats/onnx/model.h"

/* Its memory is the model's. */
ramet_status rmt_onnx_read_branch(rmt_onnx_model *model, const rmt_onnx_node *fork, bool which, rmt_onnx_model *branch,
                                  ramet_error *err);

const rmt_onnx_node *rmt_onnx_find_if(const rmt_onnx_model *model, const char *condition); /* Or NULL. */
/* Puts the nodes of one branch in the place of the If. */
ramet_status rmt_onnx_take_branch(rmt_onnx_model *model, const rmt_onnx_node *fork, bool which, ramet_error *err);

#endif
