/* What a kind of step tells the scheduling stage (schedule/) about how it can be joined with its
 * neighbours. All of it concerns channels-last images, whose lines are numbered through the whole
 * batch. */
#ifndef WEFT_BACKENDS_CPU_COMMON_JOINING_H
#define WEFT_BACKENDS_CPU_COMMON_JOINING_H

#include "backends/step.h"

/* Output line y reads `span` input lines from y * stride - top on. */
typedef struct {
  int64_t span, stride, top;
  int64_t least_lines;    /* the fewest that are worth making at a time */
  size_t weight_bytes;    /* read again for each band */
  bool reads_whole_input; /* so it can only be the first step of a band */
} band_reach;

/* A ring holds the last few lines of one panel of an image's channels, as floats. Line y is at
 * data + (y & line_mask) * line_stride. */
typedef struct {
  float *data;
  int64_t image, height, width, line_mask, line_stride, pixel_stride;
  int64_t first_channel, channels;
} ring;

/* What it takes to fill a ring. */
typedef struct {
  int64_t panel_width, depth;
  size_t weight_bytes;
} ring_source;

/* A step has the abilities whose first function it sets. */
typedef struct step_joining {
  /* Making a band: some lines of output 0 from some lines of input 0. `reach` gives false if this
   * step cannot. `bind_lines` stands in for the kind's `bind`, and `start` is what the kind's `run`
   * does before any line; both are optional. `run_lines` gets the step_call, and lines that are
   * within one image. */
  bool (*reach)(const step *s, band_reach *out_reach);
  weft_status (*bind_lines)(step_call *call);
  void (*start)(step_call *call);
  void (*run_lines)(void *call, int64_t begin, int64_t end, int thread);

  /* Filling lines of a ring, from the same lines of input 0 and from nothing else. It needs no
   * binding. `scratch` has PROGRAM_SCRATCH_BYTES, and then room for a pointer for each pixel. */
  bool (*fills_ring)(const step *s, ring_source *out_source);
  void (*fill_ring)(const step_call *call, const ring *r, int64_t first, int64_t end,
                    void *scratch);

  /* Making the ring's channels of some output lines, with the ring in place of input 0, after
   * `bind_lines` and `start`. */
  bool (*reads_ring)(const step *s, band_reach *out_reach);
  void (*read_ring)(const step_call *call, const ring *r, int64_t first, int64_t end,
                    void *scratch);

  /* Whether the step takes the distance between its output's pixels from the view, and so can write
   * into its part of a concatenation. */
  bool (*spaces_pixels)(const step *s);
  /* A bit for each input that it can read from such a part. */
  unsigned spaced_inputs;

  /* For a concatenation along the axis in its options: it leaves alone a part that is in place. */
  bool skips_placed_parts;
} step_joining;

/* For a `spaces_pixels` that holds for every step of its kind. */
static inline bool always_spaces_pixels(const step *s) {
  (void)s;
  return true;
}

static inline int64_t lines_read(const band_reach *r, int64_t lines) {
  return (lines - 1) * r->stride + r->span;
}

#endif
