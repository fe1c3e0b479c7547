/* PyTorch's exporter spells out norms and GELU in small operators. This finds each such group. */
#ifndef RMT_FORMATS_ONNX_GROUPS_H
#define RMT_FORMATS_ONNX_GROUPS_H

#include "formats/onnx/importer.h"

/* Makes the last node of each group one operator of our own, which takes the group's inputs. */
void rmt_onnx_fuse_groups(rmt_onnx_step *step);

/* The operator that a node was made, or NULL. */
const rmt_onnx_operator *rmt_onnx_group_operator(const rmt_onnx_node *node);

#endif
