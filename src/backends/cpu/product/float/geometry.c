#include "backends/cpu/product/float/geometry.h"

static conv_geometry axes_of(op_id op, const void *options) {
  conv_geometry g = {.transposed = op_is_transposed_conv(op)};
  if (g.transposed) {
    const conv_transpose_options *o = options;
    window_axes(o->padding, o->strides, o->dilations, g.axes);
  } else {
    const conv_options *o = options;
    window_axes(o->padding, o->strides, o->dilations, g.axes);
  }
  return g;
}

conv_geometry conv_window_of(const node *n) {
  const value *filter = n->inputs.items[1];
  conv_geometry g = axes_of(n->op, n->options);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const int own = axis + filter->rank - 1 - SPATIAL_AXES;
    g.window[axis] = own > 0 ? filter->shape[own] : 1;
  }
  return g;
}

const conv_geometry *conv_bind(step_call *call) {
  window_state *s = call->state;
  const node *n = call->step->node;
  const tensor *in = &call->inputs[PRODUCT_INPUT], *out = &call->outputs[0];
  const tensor *weights = &call->inputs[PRODUCT_WEIGHTS];
  const bool is_constant = ((const float_step *)call->step->compiled)->source;
  const int64_t *filter = is_constant ? n->inputs.items[1]->shape : weights->shape;
  const int last = in->rank - 1;
  float_bind_weights(call);
  conv_geometry *g = &s->shape;
  *g = axes_of(n->op, call->options);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const int own = axis + last - SPATIAL_AXES;
    g->window[axis] = own > 0 ? filter[own] : 1;
    g->in[axis] = own > 0 ? in->shape[own] : 1;
    g->out[axis] = own > 0 ? out->shape[own] : 1;
    g->strides[axis] = own > 0 ? in->strides[own] : 0;
  }
  g->image_stride = in->strides[0];
  g->images = in->shape[0];
  g->channels = in->shape[last];
  g->lines = tensor_span(out, 0, last - 1);
  g->outputs = out->shape[last];
  g->output_stride = out->strides[last - 1];
  call->flops = 2.0 * (double)tensor_span(g->transposed ? in : out, 0, last) * (double)g->outputs *
                (double)s->weights.layout.depth;
  return g;
}

view conv_filter_view(graph *g, const node *n) {
  const value *filter = n->inputs.items[1];
  const dim *size = filter->shape;
  const view weights = view_strided(g, filter);
  if (filter->rank < VOLUME_RANK) return weights;
  view tall = weights;
  const dim height = dim_mul(g->dims, size[1], size[2]);
  return view_reshape(g, &tall, INTS(size[0], height, size[3], size[4])) ? weights
                                                                         : view_dense(g, filter);
}

tensor conv_transpose_as_filter(const tensor *weights, const void *options) {
  const int64_t groups = ((const conv_transpose_options *)options)->groups;
  tensor filter = conv_as_one_matrix(weights, NULL);
  filter.shape[FILTER_GROUPS] = groups;
  filter.shape[FILTER_CHANNELS] /= groups;
  filter.strides[FILTER_GROUPS] = filter.shape[FILTER_CHANNELS] * filter.strides[FILTER_CHANNELS];
  return filter;
}
