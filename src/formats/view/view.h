/* Pictures of a graph. */
#ifndef WEFT_FORMATS_VIEW_VIEW_H
#define WEFT_FORMATS_VIEW_VIEW_H

#include "formats/onnx/model_proto.h"
#include "formats/target.h"

/* One HTML file that needs no other. */
weft_status view_write_page(model_target *target);

/* The same for the target's source, which onnx_outline has read. */
weft_status view_write_onnx_page(model_target *target);

/* False if the first would hide a deferred part, or show a sequence or a map as its tensors. */
bool view_shows_whole(const graph *g);

/* "Conv", or "com.microsoft.Gelu" outside the default domain. */
const char *view_onnx_name(arena *memory, const node_proto *proto);

/* For Graphviz. */
weft_status view_write_dot(model_target *target);

#endif
