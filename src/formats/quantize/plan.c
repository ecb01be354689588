/* Choosing each weight's form, making it, and telling the caller. */
#include <math.h>

#include "base/integer.h"
#include "base/system.h"
#include "formats/onnx/stored_tensor.h"
#include "formats/quantize/balance.h"
#include "formats/quantize/rounding.h"

enum {
  LEAST_ELEMENTS = 1024,
  LEAST_DEPTH = 8,  /* with less, the scales take as much room as the levels save */
  USUAL_BLOCK = 32, /* for 4 bits, and for a depth that no larger block divides */
  BYTE_BLOCK = 128,
  /* A smaller table may well be one of positions or angles, which saves little and hurts much. */
  LEAST_VOCABULARY = 4096,
  LEAST_EMBEDDING = 256,
  LEAST_MASK_FILL = 8192, /* -10,000 is the smallest in common use */
};

static const unsigned AS_WEIGHTS = USE_PRODUCT | USE_ROWS | USE_CHANNELS;

static weft_status find_elements(quantizer *q, weight *w) {
  tensor_proto *t = &w->stored;
  if (t->raw) return WEFT_OK;
  if (t->external) return stored_tensor_find_data(q->keeper, &q->files, t);
  uint8_t *decoded = ARENA_NEW(q->memory, uint8_t, t->bytes);
  TRY_ALLOC(decoded);
  TRY(tensor_proto_decode(t, q->memory, decoded));
  t->raw = decoded;
  return WEFT_OK;
}

/* ---- Choosing ---- */

/* What the elements need not be read for. */
static const char *plain_objection(const weight *w) {
  const tensor_proto *t = &w->stored;
  bool is_vector = false;
  for (int axis = 0; axis < t->rank; axis++) is_vector |= t->shape[axis] == t->count;
  if (w->reason) return w->reason;
  if (t->count < LEAST_ELEMENTS || is_vector) return "a vector, or too small to matter";
  if (t->type == WEFT_FLOAT64) return "float64, which asks for precision";
  return w->uses ? NULL : "read by no node";
}

/* Whether 4 bits would cost far more accuracy than they save room. */
static bool needs_bytes(const weight *w) {
  /* Such matrices make keys and values that several heads share, or a router's choices. */
  if (w->widest_peer && 2 * weight_channels(w) <= *w->widest_peer) return true;
  /* An error in the last layer falls on the logits, and no hidden layer widens that much. */
  if (w->uses & USE_PRODUCT &&
      weight_channels(w) >= max_i64(LEAST_VOCABULARY, 16 * weight_depth(w)))
    return true;
  return w->uses & USE_ROWS && (w->uses & USE_PRODUCT || weight_channels(w) < LEAST_VOCABULARY ||
                                weight_depth(w) < LEAST_EMBEDDING);
}

static void choose_blocks(const quantizer *q, weight *w) {
  const int64_t depth = weight_depth(w);
  w->form = FORM_BLOCKS;
  w->bits = q->options->quantize == WEFT_QUANTIZE_INT4 && !needs_bytes(w) ? 4 : 8;
  w->block = q->options->block_size;
  if (w->block == 0) {
    w->block = w->bits == 8 ? BYTE_BLOCK : USUAL_BLOCK;
    while (w->block > USUAL_BLOCK && depth % w->block != 0) w->block /= 2;
  }
  while (w->block > LEAST_BLOCK && w->block / 2 >= depth) w->block /= 2;
  w->blocks = ceil_div(depth, w->block);
}

/* Gives why it cannot be held in float16, or NULL. */
static const char *choose_halves(weight *w, float largest) {
  if (w->stored.type != WEFT_FLOAT32) return "16 bits already";
  if (largest > 65504) return "has values beyond the range of float16";
  /* From here up, even the step between subnormal numbers is finer than the largest one's. */
  if (largest < 0x1p-14f && !weight_fits_float16(w)) return "has only values too small for float16";
  if (w->uses & USE_RATIO && weight_smallest(w) < 0x1p-14f && !weight_fits_float16(w)) {
    return "has values too small for float16, which a quotient or power would magnify";
  }
  w->form = FORM_HALVES;
  return NULL;
}

/* Gives why it gets no levels, or NULL. */
static const char *choose_levels(quantizer *q, weight *w, float largest) {
  if (!(w->uses & AS_WEIGHTS) || w->uses & USE_OTHER) {
    return arena_format(q->memory, "read by %s, and not as weights",
                        w->other_reader ? w->other_reader : "Shape");
  }
  if (weight_depth(w) < (w->uses & USE_ROWS ? LEAST_BLOCK : LEAST_DEPTH)) {
    return "too few elements in each channel";
  }
  if (w->uses & USE_ROWS && largest >= LEAST_MASK_FILL) {
    return "a table with large values, as of a mask, which would wipe out the others";
  }
  /* A level times its scale may be a little more than the largest element. */
  const bool is_float16 = w->used_type == WEFT_FLOAT16 || w->stored.type == WEFT_FLOAT16;
  if (largest > (is_float16 ? 0x1p15f : 0x1p125f)) return "has values too near overflow";
  if (is_float16 && largest < 0x1p-17f) return "has only values too small for float16";
  if (w->uses & (USE_CHANNELS | USE_SHAPE) || weight_depth(w) < LEAST_BLOCK) {
    w->form = FORM_CHANNELS;
    w->bits = 8;
  } else {
    choose_blocks(q, w);
  }
  return NULL;
}

static weft_status choose_form(quantizer *q, weight *w) {
  w->reason = plain_objection(w);
  if (w->reason) return WEFT_OK;
  TRY(find_elements(q, w));
  const float largest = weight_largest(w);
  if (!isfinite(largest)) {
    w->reason = "has NaN or infinite values";
    return WEFT_OK;
  }
  if (weight_is_whole(w)) {
    w->reason = "whole numbers, which may have to be exact";
  } else if (q->options->quantize == WEFT_QUANTIZE_FLOAT16) {
    w->reason = choose_halves(w, largest);
    return WEFT_OK;
  } else {
    w->reason = choose_levels(q, w, largest);
  }
  if (w->reason && w->stored.type == WEFT_FLOAT32 && weight_fits_float16(w)) w->form = FORM_HALVES;
  return WEFT_OK;
}

/* ---- Making ---- */

/* A part that has no data yet gets zeroed room. */
static weft_status add_part(quantizer *q, const weight *w, const char *suffix, size_t bytes,
                            weight_part *part) {
  const char *name = arena_format(q->memory, "%s_%s", w->name, suffix);
  TRY_ALLOC(name);
  *part = (weight_part){name_pool_take(&q->names, name),
                        part->data ? part->data : arena_alloc(q->memory, bytes, 1), bytes};
  TRY_ALLOC(part->data);
  return WEFT_OK;
}

static weft_status make_form(quantizer *q, weight *w) {
  if (w->input.gain) TRY(find_elements(q, w->input.gain));
  if (w->input.bias) TRY(find_elements(q, w->input.bias));
  w->factors.data = balance_factors(q->memory, w);
  if (w->factors.data) {
    TRY(add_part(q, w, "factors", type_bytes(WEFT_FLOAT32, weight_depth(w)), &w->factors));
  }
  if (w->form == FORM_HALVES) {
    TRY(add_part(q, w, "float16", type_bytes(WEFT_FLOAT16, w->stored.count), &w->levels));
  } else {
    const bool in_blocks = w->form == FORM_BLOCKS;
    const int64_t scales = weight_channels(w) * (in_blocks ? w->blocks : 1);
    const int64_t bytes = in_blocks ? scales * w->block * w->bits / 8 : w->stored.count;
    TRY(add_part(q, w, "quantized", (size_t)bytes, &w->levels));
    TRY(add_part(q, w, "scales", type_bytes(weight_scale_type(w), scales), &w->scales));
  }
  const float *importance = NULL;
  if (w->bits == 4) {
    const int64_t bytes = weight_channels(w) * ceil_div(w->blocks, 2);
    TRY(add_part(q, w, "zero_points", (size_t)bytes, &w->zeros));
    importance = balance_importance(q->memory, w);
    TRY_ALLOC(importance);
  }
  team threads = team_acquire(q->options->threads > 0 ? q->options->threads : system_core_count());
  weight_round(w, importance, &threads);
  team_release(&threads);
  return WEFT_OK;
}

/* ---- Telling ---- */

static void report(const weft_save_options *options, const weight *w) {
  if (!options->report || w->stored.count <= 1) return;
  weft_weight_info info = {w->name,         w->stored.type, w->stored.type, w->stored.bytes,
                           w->stored.bytes, w->block,       w->reason};
  if (w->form != FORM_UNCHANGED) {
    info.new_type = w->form == FORM_HALVES ? WEFT_FLOAT16 : w->bits == 4 ? WEFT_INT4 : WEFT_INT8;
    info.new_bytes = w->levels.bytes + w->scales.bytes + w->zeros.bytes + w->factors.bytes;
    if (options->quantize == WEFT_QUANTIZE_FLOAT16) info.reason = NULL;
  }
  options->report(options->quantize_context, &info);
}

static weft_status show_progress(const weft_save_options *options, uint64_t done, uint64_t total) {
  if (!options->progress || options->progress(options->quantize_context, done, total))
    return WEFT_OK;
  return error_set(WEFT_ABORT_ERROR, "quantising was cancelled");
}

weft_status quantize_plan(quantizer *q) {
  const weft_save_options *options = q->options;
  uint64_t done = 0, total = 0;
  bool changes = false;
  for (const weight *w = q->weights; w; w = w->next) total += w->stored.bytes;
  for (weight *w = q->weights; w; done += w->stored.bytes, w = w->next) {
    if (w->stored.count >= LEAST_ELEMENTS) TRY(show_progress(options, done, total));
    weft_status status = choose_form(q, w);
    if (status == WEFT_OK && w->form != FORM_UNCHANGED) status = make_form(q, w);
    TRY(error_context(status, "tensor '%s'", w->name));
    TRY_ALLOC(!q->memory->exhausted);
    changes |= w->form != FORM_UNCHANGED;
    report(options, w);
  }
  if (!changes && options->warn) {
    options->warn(options->warn_context, "the model has no weights that can be quantised");
  }
  return show_progress(options, total, total);
}
