#include "backends/cpu/fourier/transform.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/fourier.h"
#include "backends/cpu/parallel/tasks.h"

/* A longer bundle leaves the second-level cache. A shorter matrix has too few columns. */
enum { LONGEST_BUNDLE = 4096, SHORTEST_MATRIX = 256, STRIP_CYCLES_PER_ITEM = 15 };

/* The radix of the next pass for a length above 1, or 0 if it has no small factor. */
static int next_radix(int64_t length) {
  if (length % 4 == 0) return 4;
  if (length % 2 == 0) return 2;
  for (int radix = 3; radix <= FOURIER_MOST_RADIX; radix += 2) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

static int64_t padded_length(int64_t length) {
  int64_t rest = length;
  for (int radix; rest > 1 && (radix = next_radix(rest));) rest /= radix;
  if (rest == 1) return length;
  static const int odd_parts[] = {1, 3, 5, 9, 15, 25};
  int64_t best = INT64_MAX;
  for (int i = 0; i < COUNT_OF(odd_parts); i++) {
    int64_t padded = odd_parts[i];
    while (padded < 2 * length - 1) padded *= 2;
    best = min_i64(best, padded);
  }
  return best;
}

fourier_plan fourier_plan_for(const cpu_kernels *kernels, int64_t length, int64_t signals) {
  const int64_t padded = padded_length(length);
  fourier_plan p = {kernels, length, padded, .sides = {padded, 1}};
  p.is_single =
      padded > LONGEST_BUNDLE || (padded >= SHORTEST_MATRIX && 4 * signals <= kernels->lanes);
  if (!p.is_single) return p;
  for (p.sides[1] = (int64_t)sqrt((double)padded); padded % p.sides[1] != 0;) p.sides[1]--;
  p.sides[0] = padded / p.sides[1];
  return p;
}

uint64_t fourier_strip_bytes(const fourier_plan *p) {
  return p->is_single ? (uint64_t)(p->sides[0] * p->kernels->lanes) * 4 * sizeof(float) : 0;
}

/* ---- Transforms ---- */

static void transform_bundle(const fourier_plan *p, int side, fourier_memory *m) {
  const int64_t length = p->sides[side];
  for (int64_t done = 1; done < length;) {
    const int radix = next_radix(length / done);
    p->kernels->fourier->pass(m->spare, m->signal, length, done, radix, p->roots[side]);
    fourier_swap(m);
    done *= radix;
  }
}

/* Side 0 transforms the signal's columns, turns each item by its twiddle, and transposes them into
 * the spare buffer. Side 1 transforms the columns there, and puts them back. */
typedef struct {
  const fourier_plan *plan;
  const fourier_memory *memory;
  int side;
} matrix_pass;

static void transform_strips(void *context, int64_t begin, int64_t end, int thread) {
  const matrix_pass *job = context;
  const fourier_plan *p = job->plan;
  const fourier_memory *m = job->memory;
  const struct fourier_kernels *kernels = p->kernels->fourier;
  const int64_t lanes = p->kernels->lanes, rows = p->sides[job->side];
  const int64_t columns = p->sides[!job->side];
  float *room = m->strip ? m->strip : step_thread_scratch(m->team, thread);
  fourier_memory strip = {room, room + 2 * lanes * rows};
  for (int64_t first = begin * lanes; first < end * lanes; first += lanes) {
    const int64_t width = min_i64(lanes, columns - first);
    kernels->load_columns(strip.signal, (job->side ? m->spare : m->signal) + 2 * first, columns,
                          rows, width);
    transform_bundle(p, job->side, &strip);
    if (job->side == 1) {
      kernels->store_columns(strip.signal, m->signal + 2 * first, columns, rows, width);
      continue;
    }
    kernels->multiply_bundles(strip.signal, p->twiddles + 2 * first * rows, rows);
    p->kernels->copy->block(&(raw_plane){(char *)(m->spare + 2 * first * rows), 2 * rows, 1},
                            &(raw_plane){(char *)strip.signal, 1, lanes}, width, 2 * rows, 4);
  }
}

static void transform_padded(const fourier_plan *p, fourier_memory *m) {
  if (!p->is_single) transform_bundle(p, 0, m);
  for (int side = 0; p->is_single && side < 2; side++) {
    matrix_pass job = {p, m, side};
    const int64_t strips = ceil_div(p->sides[!side], p->kernels->lanes);
    if (m->strip) {
      transform_strips(&job, 0, strips, 0);
    } else {
      cpu_for_ranges(m->team, strips, (double)p->sides[side] * STRIP_CYCLES_PER_ITEM,
                     transform_strips, &job);
    }
  }
}

void fourier_transform(const fourier_plan *p, fourier_memory *m) {
  if (p->padded == p->length) {
    transform_padded(p, m);
    return;
  }
  const struct fourier_kernels *k = p->kernels->fourier;
  const int64_t item = 2 * fourier_width(p);
  k->multiply(m->signal, m->signal, 1, p->chirp, p->length, p->is_single);
  memset(m->signal + p->length * item, 0, (size_t)((p->padded - p->length) * item) * sizeof(float));
  transform_padded(p, m);
  k->multiply(m->signal, m->signal, 1, p->chirp_spectrum, p->padded, p->is_single);
  /* A second forward transform is the inverse one, with the items after the first reversed. */
  transform_padded(p, m);
  k->multiply(m->spare, m->signal, 1, p->chirp, 1, p->is_single);
  k->multiply(m->spare + item, m->signal + (p->padded - 1) * item, -1, p->chirp + 2, p->length - 1,
              p->is_single);
  fourier_swap(m);
}

/* ---- Tables ---- */

typedef struct {
  double re, im;
} rotation;

/* exp(-2 pi i * turn / whole), exact at the quarter turns. */
static rotation rotation_by(int64_t turn, int64_t whole) {
  const double angle = M_PI_2 * (double)(4 * turn % whole) / (double)whole;
  rotation r = {cos(angle), -sin(angle)};
  for (int64_t quarters = 4 * turn / whole; quarters > 0; quarters--) r = (rotation){r.im, -r.re};
  return r;
}

static void store_rotation(float *to, int64_t apart, rotation r) {
  to[0] = (float)r.re;
  to[apart] = (float)r.im;
}

void fourier_roots(int64_t whole, int64_t count, float *out_roots) {
  for (int64_t k = 0; k < count; k++) store_rotation(out_roots + 2 * k, 1, rotation_by(k, whole));
}

static int64_t twiddle_count(const fourier_plan *p) {
  return p->is_single ? p->sides[0] * round_up(p->sides[1], p->kernels->lanes) : 0;
}

int64_t fourier_table_floats(const fourier_plan *p) {
  const int64_t chirps = p->padded > p->length ? p->length + p->padded : 0;
  return 2 * (twiddle_count(p) + p->sides[0] + p->sides[1] + chirps);
}

/* A bundle for each strip of columns. The products in float64 drift far less than a float shows. */
static void fill_twiddles(const fourier_plan *p) {
  const int64_t lanes = p->kernels->lanes, rows = p->sides[0];
  for (int64_t column = 0; column < twiddle_count(p) / rows; column++) {
    float *to = p->twiddles + column / lanes * 2 * lanes * rows + column % lanes;
    const rotation turn = rotation_by(column, p->padded);
    rotation r = {1, 0};
    for (int64_t row = 0; row < rows; row++) {
      store_rotation(to + row * 2 * lanes, lanes, r);
      r = (rotation){r.re * turn.re - r.im * turn.im, r.re * turn.im + r.im * turn.re};
    }
  }
}

/* The spectrum is that of the conjugate chirp, laid out both ways from item 0. It holds the
 * division that the inverse transform needs. */
static void fill_chirps(const fourier_plan *p, fourier_memory m) {
  const int64_t width = fourier_width(p), length = p->length, padded = p->padded;
  memset(m.signal, 0, (size_t)(2 * width * padded) * sizeof(float));
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
    rotation r = rotation_by(square, 2 * length);
    store_rotation(p->chirp + 2 * k, 1, r);
    r = (rotation){r.re / (double)padded, -r.im / (double)padded};
    store_rotation(m.signal + 2 * width * k, width, r);
    if (k > 0) store_rotation(m.signal + 2 * width * (padded - k), width, r);
  }
  transform_padded(p, &m);
  for (int64_t i = 0; i < 2 * padded; i++) p->chirp_spectrum[i] = m.signal[i * width];
}

void fourier_fill_tables(fourier_plan *p, float *tables, fourier_memory m) {
  p->twiddles = tables;
  fill_twiddles(p);
  tables += 2 * twiddle_count(p);
  for (int side = 0; side < 2; side++) {
    fourier_roots(p->sides[side], p->sides[side], p->roots[side] = tables);
    tables += 2 * p->sides[side];
  }
  if (p->padded == p->length) return;
  p->chirp = tables;
  p->chirp_spectrum = tables + 2 * p->length;
  fill_chirps(p, m);
}
