/* A model's inputs and outputs that are sequences, maps or optionals: see graph/port.h. */
#ifndef WEFT_FORMATS_ONNX_PORTS_H
#define WEFT_FORMATS_ONNX_PORTS_H

#include "formats/onnx/scope.h"

/* Adds the first tensor of such an input. */
weft_status onnx_begin_input(graph *g, const value_info_proto *input);

/* Once all inputs have their places: adds the second tensors, and binds those inputs' names. */
void onnx_finish_inputs(onnx_scope *scope);

/* Adds all of the body's outputs, of whatever kind. */
weft_status onnx_add_outputs(onnx_scope *scope, const graph_proto *body);

#endif
