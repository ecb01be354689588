/* What the standard recurrent layers share with ONNX Runtime's, and with ReverseSequence. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_RECURRENT_H
#define WEFT_FORMATS_ONNX_OPERATORS_RECURRENT_H

#include "formats/onnx/operators/compose.h"

enum { INPUT_BIAS = 3, INPUT_LENGTHS, INPUT_HIDDEN, INPUT_CELL, INPUT_PEEPHOLE };
enum { MAX_ACTIVATIONS = 6 };

typedef struct {
  dim kinds[MAX_ACTIVATIONS];
  double alphas[MAX_ACTIVATIONS], betas[MAX_ACTIVATIONS];
} activation_lists;

/* The options of a node whose variant is OP_RNN, OP_GRU or OP_LSTM. They point into `lists`. */
recurrent_options onnx_recurrent_options(onnx_node *n, dim steps, dim hidden,
                                         activation_lists *lists);

/* `x` with each sequence reversed within its length. The int64 `lengths` broadcast to `x`. */
value *reverse_sequences(graph *g, value *x, value *lengths, int time_axis);

#endif
