/* A model as a differentiable function: the graph that ramet_model_open would compile, run on tensors instead.
 *
 *     ramet_network *network = ramet_network_open(exec, "HuggingFaceTB/SmolLM2-135M-Instruct");
 *     ramet_tensor *weight = ramet_network_track(exec, network, "model.layers.0.mlp.up_proj.weight");
 *     ramet_tensor *slope = ramet_grad(exec, loss_of(ramet_network_logits(exec, network, tokens)), weight); */
#ifndef RAMET_NETWORK_H
#define RAMET_NETWORK_H

#include "ramet/tensor.h"

typedef struct ramet_network ramet_network;

/* Finds `model` as ramet_model_open does, and copies its weights into f32 tensors of the exec's runtime. Failures go to
 * the exec, as those of ops do. */
RAMET_API ramet_network *ramet_network_open(ramet_exec *exec, const char *model);
RAMET_API void ramet_network_close(ramet_network *network); /* Accepts NULL. */

/* Makes a weight a tracked leaf from now on, and gives it. Writing into it changes the network. The name is the one in
 * the checkpoint; the weights of an ONNX file have none. No other thread may be using the network. */
RAMET_API ramet_tensor *ramet_network_track(ramet_exec *exec, ramet_network *network, const char *name);

/* From a vector of token ids, f32 [tokens, vocabulary]: the logits that follow each one. */
RAMET_API ramet_tensor *ramet_network_logits(ramet_exec *exec, const ramet_network *network, ramet_tensor *tokens);

#endif
