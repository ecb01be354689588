/* What SequenceMap needs of the operators on sequences. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_SEQUENCE_H
#define WEFT_FORMATS_ONNX_OPERATORS_SEQUENCE_H

#include "formats/onnx/control.h"

/* An input that is a sequence. After a failure, an empty list. */
const onnx_container *sequence_input(onnx_node *n, int index);

/* Its items. The node is deferred if only a run can tell how many there are. */
value_list sequence_list_input(onnx_node *n, int index);

/* The item at a position that is data, in a packed sequence whose rank is known. */
value *sequence_gather(graph *g, const onnx_container *sequence, value *position);

/* `sequence` with the items from `begin` to `end` replaced by `middle`. */
onnx_item sequence_splice(graph *g, const onnx_container *sequence, dim begin, dim end,
                          value_list middle);

#endif
