/* What the stages of quantising share: the survey finds how each float tensor is used, the plan
 * picks and makes its new form, and the edit writes the model again. */
#ifndef WEFT_FORMATS_QUANTIZE_WEIGHTS_H
#define WEFT_FORMATS_QUANTIZE_WEIGHTS_H

#include "formats/names.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/quantize/node_fields.h"
#include "formats/quantize/quantize.h"

typedef enum {
  USE_PRODUCT = 1,  /* the matrix of a plain MatMul or Gemm */
  USE_ROWS = 2,     /* a table whose rows are gathered */
  USE_CHANNELS = 4, /* any other weights, which need to be floats again */
  USE_SHAPE = 8,    /* or any other use that needs floats, but not their precision */
  USE_OTHER = 16,   /* nothing says that it bears rounding to a few bits */
  USE_RATIO = 32,   /* with USE_OTHER: its smallest elements matter as much as any */
} weight_use;

typedef enum { FORM_UNCHANGED, FORM_HALVES, FORM_CHANNELS, FORM_BLOCKS } weight_form;

/* A tensor of the new form. `name` is NULL if the form lacks it. */
typedef struct {
  const char *name;
  void *data;
  size_t bytes;
} weight_part;

/* The vectors that a value was last multiplied by and shifted by. Either may be NULL. */
typedef struct {
  struct weight *gain, *bias;
  bool is_normalized; /* before that, for certain */
} scaling;

/* An initializer or a Constant node's tensor, of floats. */
typedef struct weight {
  const char *name;
  tensor_proto stored;
  struct weight *next, *next_in_graph;

  /* From the survey. The first use as weights sets the three after `uses`. */
  unsigned uses;
  int channel_axis;
  data_type used_type;
  scaling input; /* of all its products */
  /* The most channels of any matrix that meets the same input, or NULL. */
  const int64_t *widest_peer;
  const char *other_reader;
  const char *reason; /* for leaving it in float */

  /* From the plan. In blocks, each channel is a row. */
  weight_form form;
  int bits;
  int64_t block, blocks;
  weight_part levels, scales, zeros, factors; /* balance.h explains the last */
  const char *table_name, *columns_name;      /* set by the edit, for gathering rows */
} weight;

/* A message of the model that concerns a weight. */
typedef struct {
  const uint8_t *message;
  enum { SITE_GRAPH, SITE_STORED, SITE_VIEW, SITE_PRODUCT, SITE_ROWS } kind;
  weight *weight; /* of a graph, the first of those that it holds */
} weight_site;

/* When memory runs out, the arena is marked as exhausted, and each stage checks that at its end. */
typedef struct {
  graph *keeper;
  arena *memory;
  const weft_save_options *options;
  bool for_webnn;
  source_files files; /* for finding external data */
  name_pool names;
  bool *keep_matched; /* for each of the options' names */
  map sites;          /* by message */
  weight *weights, **last_weight;
} quantizer;

weight_site *quantize_site(const quantizer *q, byte_span message);

/* The version of a domain that the model imports, or 0. */
uint64_t quantize_opset_of(byte_span model, const char *domain);

weft_status quantize_survey(quantizer *q, byte_span graph_message);
weft_status quantize_plan(quantizer *q);
weft_status quantize_edit(quantizer *q, byte_span model, source_files *out_files);

static inline int64_t weight_channels(const weight *w) {
  return w->stored.shape[w->channel_axis];
}

static inline int64_t weight_depth(const weight *w) {
  return w->stored.count / weight_channels(w);
}

static inline data_type weight_scale_type(const weight *w) {
  return w->form == FORM_BLOCKS ? w->used_type : w->stored.type;
}

static inline float weight_factor(const weight *w, int64_t depth) {
  return w->factors.data ? ((const float *)w->factors.data)[depth] : 1;
}

#endif
