/* The ONNX operators that can be imported, by family, and those that a model uses. */
#ifndef WEFT_FORMATS_ONNX_OPERATOR_TABLE_H
#define WEFT_FORMATS_ONNX_OPERATOR_TABLE_H

#include "formats/onnx/node.h"

extern const onnx_operator onnx_activation_operators[];
extern const onnx_operator onnx_arithmetic_operators[];
extern const onnx_operator onnx_attention_operators[];
extern const onnx_operator onnx_constant_operators[];
extern const onnx_operator onnx_convolution_operators[];
extern const onnx_operator onnx_einsum_operators[];
extern const onnx_operator onnx_gguf_operators[];
extern const onnx_operator onnx_if_operators[];
extern const onnx_operator onnx_indexing_operators[];
extern const onnx_operator onnx_loop_operators[];
extern const onnx_operator onnx_loss_operators[];
extern const onnx_operator onnx_normalization_operators[];
extern const onnx_operator onnx_packing_operators[];
extern const onnx_operator onnx_pooling_operators[];
extern const onnx_operator onnx_preview_operators[];
extern const onnx_operator onnx_product_operators[];
extern const onnx_operator onnx_quantization_operators[];
extern const onnx_operator onnx_random_operators[];
extern const onnx_operator onnx_recurrent_operators[];
extern const onnx_operator onnx_reduction_operators[];
extern const onnx_operator onnx_resize_operators[];
extern const onnx_operator onnx_retired_operators[];
extern const onnx_operator onnx_sampling_operators[];
extern const onnx_operator onnx_scan_operators[];
extern const onnx_operator onnx_sequence_map_operators[];
extern const onnx_operator onnx_selection_operators[];
extern const onnx_operator onnx_sequence_operators[];
extern const onnx_operator onnx_shape_operators[];
extern const onnx_operator onnx_signal_operators[];
extern const onnx_operator onnx_slicing_operators[];
extern const onnx_operator onnx_string_operators[];
extern const onnx_operator onnx_stateful_operators[];

extern const onnx_operator microsoft_attention_operators[];
extern const onnx_operator microsoft_expert_operators[];
extern const onnx_operator microsoft_stateful_operators[];
extern const onnx_operator microsoft_fused_operators[];
extern const onnx_operator microsoft_gguf_operators[];
extern const onnx_operator microsoft_group_operators[];
extern const onnx_operator microsoft_packed_operators[];
extern const onnx_operator microsoft_quantized_operators[];
extern const onnx_operator microsoft_recurrent_operators[];
extern const onnx_operator microsoft_rotary_operators[];
extern const onnx_operator microsoft_sparse_operators[];
extern const onnx_operator microsoft_stream_operators[];
extern const onnx_operator microsoft_string_operators[];
extern const onnx_operator microsoft_tensor_operators[];
extern const onnx_operator microsoft_token_operators[];

extern const onnx_operator ml_category_operators[];
extern const onnx_operator ml_feature_operators[];
extern const onnx_operator ml_linear_operators[];
extern const onnx_operator ml_tree_operators[];

/* Imports the node as the default domain's operator `name`, with its meaning at `opset`. */
void onnx_import_as(onnx_node *n, const char *name, int opset);

/* The nodes that share an operator and an opset. */
typedef struct operator_use {
  const node_proto *first;
  size_t count;
  struct operator_use *next;
} operator_use;

/* Gives each of the model's nodes its row, and lists the operators in order of first use. */
weft_status onnx_list_operators(const model_proto *model, arena *memory, operator_use **out_uses);

/* Fails with a list of all that have no row, or with one line if an opset is too new. */
weft_status onnx_refuse_unsupported(const operator_use *uses);

#endif
