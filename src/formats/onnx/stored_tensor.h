/* Turning the tensors that a model stores into constants. */
#ifndef WEFT_FORMATS_ONNX_STORED_TENSOR_H
#define WEFT_FORMATS_ONNX_STORED_TENSOR_H

#include "formats/onnx/model_proto.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/source.h"

/* Gives each of the model's tensors its constant in `g`. Large ones stay where they lie. */
weft_status stored_tensors_load(graph *g, const model_source *source, const model_proto *model);

/* The same, but one that cannot be read is left without. */
weft_status stored_tensors_load_readable(graph *g, const model_source *source,
                                         const model_proto *model);

/* Points `raw` at the data of a tensor that is external. */
weft_status stored_tensor_find_data(graph *g, source_files *files, tensor_proto *t);

/* The TensorProto of its elements; of those that are not zero, if it is sparse. */
weft_status stored_tensor_parse(const stored_tensor *stored, tensor_proto *out_values);

#endif
