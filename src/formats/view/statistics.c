/* The range, mean and histogram of a constant. */
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "base/stop.h"
#include "formats/view/page.h"

/* A chunk of a mapped file leaves memory once it has been read. */
enum { MAX_BINS = 32, CHUNK_ELEMENTS = 1 << 20 };

typedef struct {
  double low, high, sum;
  int64_t finite;
  int bin_count; /* 0 until the range is known */
  int64_t bins[MAX_BINS];
} tally;

/* Elements are scaled by this, so that neither a sum nor a range of float64 overflows. */
static const double SHRINK = 0x1p-64;

/* Most weights are float32, for which a call would take most of the time. */
static inline double element(data_type type, const char *data, int64_t i) {
  if (type != WEFT_FLOAT32) return element_real(type, data, i);
  float x;
  memcpy(&x, data + i * sizeof x, sizeof x);
  return x;
}

static void add_to_range(data_type type, const char *data, int64_t count, tally *t) {
  double low = t->low, high = t->high, sum = 0;
  int64_t finite = 0;
  for (int64_t i = 0; i < count; i++) {
    const double x = element(type, data, i);
    if (!isfinite(x)) continue;
    low = x < low ? x : low;
    high = x > high ? x : high;
    sum += x * SHRINK;
    finite++;
  }
  *t = (tally){low, high, t->sum + sum, t->finite + finite};
}

static void add_to_bins(data_type type, const char *data, int64_t count, tally *t) {
  const double start = t->low * SHRINK, width = t->high * SHRINK - start;
  const int bins = t->bin_count;
  for (int64_t i = 0; i < count; i++) {
    const double x = element(type, data, i);
    if (!isfinite(x)) continue;
    const int bin = width > 0 ? (int)((x * SHRINK - start) / width * bins) : 0;
    t->bins[bin < bins ? bin : bins - 1]++;
  }
}

static void add_all(graph *g, const value *v, tally *t) {
  const char *data = v->data;
  for (int64_t left = value_count(g, v); left > 0 && graph_try(g, stop_check());) {
    const int64_t count = min_i64(left, CHUNK_ELEMENTS);
    const size_t bytes = type_bytes(v->type, count);
    (t->bin_count ? add_to_bins : add_to_range)(v->type, data, count, t);
    value_evict(v, data, bytes);
    data += bytes;
    left -= count;
  }
}

void page_set_statistics(const page *p, item *entry, const value *constant) {
  tally t = {INFINITY, -INFINITY};
  add_all(p->graph, constant, &t);
  item_set(entry, "notFinite", item_int(p->memory, value_count(p->graph, constant) - t.finite));
  if (t.finite == 0) return;
  /* Integers with a short range get a bin each. */
  t.bin_count = type_is_float(constant->type) ? MAX_BINS : (int)fmin(t.high - t.low + 1, MAX_BINS);
  add_all(p->graph, constant, &t);
  const double mean = fmin(fmax(t.sum / (double)t.finite / SHRINK, t.low), t.high);
  item *spread = item_set(entry, "spread", item_new(p->memory, ITEM_OBJECT));
  item_set(spread, "low", item_number(p->memory, REAL_NUMBER(t.low)));
  item_set(spread, "high", item_number(p->memory, REAL_NUMBER(t.high)));
  item_set(spread, "mean", item_number(p->memory, REAL_NUMBER(mean)));
  item_set(spread, "bins", item_ints(p->memory, (int_list){t.bin_count, t.bins}));
}
