#include "backends/cpu/movement/sampled_image.h"

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/parallel/copy.h"
#include "reference/access.h"

/* Gathering a pixel's channels costs as much as copying those of so many pixels. */
enum { GATHER_COST = 2, LEAST_CHANNELS = 8 };

/* Fills `out_order` with the permutation that puts the channels last. */
static int_list channels_last(int rank, dim out_order[MAX_RANK]) {
  for (int axis = 0; axis < rank; axis++)
    out_order[axis] = axis == 0 ? 0 : axis + 1 < rank ? axis + 1 : 1;
  return (int_list){rank, out_order};
}

view sampled_image_view(graph *g, const value *image) {
  const view strided = view_strided(g, image);
  dim order[MAX_RANK];
  view turned = strided;
  view_transpose(&turned, channels_last(image->rank, order));
  return view_is_dense(g, &turned) ? strided : view_dense(g, image);
}

sampled_image sampled_image_bind(step_call *call, double reads) {
  const tensor *in = &call->inputs[0];
  const int64_t channels = in->shape[1], pixels = tensor_span(in, 2, in->rank);
  const bool pays =
      channels >= LEAST_CHANNELS && GATHER_COST * reads >= (double)(in->shape[0] * pixels);
  sampled_image image = {
      *in, channels > 1 && in->strides[1] != 1 && (pays || in->strides[1] > SAMPLE_MOST_STRIDE)};
  if (channels == 1 || image.is_copy) image.read.strides[1] = 1;
  if (!image.is_copy) return image;
  for (int64_t axis = in->rank - 1, stride = channels; axis >= 2; stride *= in->shape[axis--]) {
    image.read.strides[axis] = stride;
  }
  image.read.strides[0] = channels * pixels;
  call->scratch_bytes = tensor_bytes(in);
  return image;
}

void sampled_image_load(const step_call *call, sampled_image *image) {
  image->read.data = image->is_copy ? call->scratch : call->inputs[0].data;
  if (!image->is_copy || tensor_count(&image->read) == 0) return;
  dim order[MAX_RANK];
  const int_list axes = channels_last(image->read.rank, order);
  const tensor to = with_axes(&image->read, axes), from = with_axes(&call->inputs[0], axes);
  cpu_copy(call, &to, &from);
}

void sampled_tile_store(const step_call *call, float *tile, int64_t points, int64_t channels,
                        float *out, int64_t out_stride) {
  cpu_kernels_of(call->step->device)
      ->copy->block(&(raw_plane){(char *)out, out_stride, 1},
                    &(raw_plane){(char *)tile, 1, TILE_PITCH}, channels, points, sizeof *tile);
}
