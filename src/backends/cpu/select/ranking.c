#include "backends/cpu/select/ranking.h"

#include <string.h>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "base/stop.h"

/* ---- Keys ---- */

bool ranking_takes(data_type type) {
  return type_bits(type) >= 8 && type != WEFT_STRING;
}

ranking ranking_of(const step_call *call, const tensor *t, bool descending) {
  static const uint16_t infinities[DATA_TYPE_COUNT] = {[WEFT_FLOAT16] = 0x7C00,
                                                       [WEFT_BFLOAT16] = 0x7F80,
                                                       [WEFT_FLOAT32] = 0x7F80,
                                                       [WEFT_FLOAT64] = 0x7FF0};
  return (ranking){.kernels = cpu_kernels_of(call->step->device),
                   .data = t->data,
                   .stride = 1,
                   .length = 1,
                   .size = type_bits(t->type) / 8,
                   .is_bool = t->type == WEFT_BOOL,
                   .infinity = (int64_t)infinities[t->type] << 48,
                   .flip = (type_is_signed(t->type) ? 0 : INT64_MIN) ^ -(int64_t)descending};
}

void ranking_read_keys(const ranking *r, int64_t first, int64_t rows, int64_t columns,
                       int64_t column_stride, int32_t *out_keys, int64_t pitch) {
  const ranking own = *r;
  if (own.size < 4) {
    for (int64_t column = 0; column < columns; column++) {
      for (int64_t row = 0; row < rows; row++) {
        const int64_t at = (first + row) * own.stride + column * column_stride;
        out_keys[row * pitch + column] = (int32_t)(ranking_wide_key(&own, at) >> 32);
      }
    }
    return;
  }
  const void *x = own.data + first * own.stride * 4;
  if (own.stride != pitch || (columns > 1 && column_stride != 1)) {
    own.kernels->copy->block(&(raw_plane){(char *)out_keys, pitch, 1},
                             &(raw_plane){(char *)x, own.stride, column_stride}, rows, columns, 4);
    x = out_keys;
  }
  own.kernels->rank->keys(out_keys, x, (rows - 1) * pitch + columns, own.infinity != 0,
                          (int32_t)(own.flip >> 32));
}

/* ---- Sorting by one key: a radix sort, a byte at a time ---- */

enum { BUCKETS = 256, MOST_SORT_TASKS = 16, SORT_PASS_CYCLES = 1 };

typedef struct {
  ranked *from, *to;
  int64_t count, tasks;
  int shift;
  uint32_t positions[MOST_SORT_TASKS][BUCKETS];
} radix_pass;

static inline uint32_t bucket_of(ranked entry, int shift) {
  return ((uint32_t)entry.key ^ 0x80000000u) >> shift & (BUCKETS - 1);
}

static void count_buckets(void *context, int64_t task, int thread) {
  (void)thread;
  radix_pass *p = context;
  uint32_t *counts = memset(p->positions[task], 0, sizeof p->positions[task]);
  const ranked *end = p->from + cpu_task_start(p->count, p->tasks, task + 1);
  const int shift = p->shift;
  for (const ranked *e = p->from + cpu_task_start(p->count, p->tasks, task); e < end; e++) {
    counts[bucket_of(*e, shift)]++;
  }
}

static void fill_buckets(void *context, int64_t task, int thread) {
  (void)thread;
  radix_pass *p = context;
  uint32_t *positions = p->positions[task];
  const ranked *end = p->from + cpu_task_start(p->count, p->tasks, task + 1);
  ranked *to = p->to;
  const int shift = p->shift;
  for (const ranked *e = p->from + cpu_task_start(p->count, p->tasks, task); e < end; e++) {
    to[positions[bucket_of(*e, shift)]++] = *e;
  }
}

static void run_pass(const ranking *r, radix_pass *p, task_function *function) {
  if (p->tasks > 1) {
    team_run(r->team->threads, p->tasks, function, p);
  } else {
    function(p, 0, 0);
  }
}

/* A stop leaves the entries in any order. Not inlined, since its caller recurses and its frame is
 * large. */
__attribute__((noinline)) static void sort_by_key(const ranking *r, ranked *entries, ranked *spare,
                                                  int64_t count) {
  uint32_t differing = 0;
  int64_t falls = 0;
  for (int64_t i = 1; i < count; i++) {
    differing |= (uint32_t)(entries[i].key ^ entries[0].key);
    falls += entries[i - 1].key > entries[i].key;
  }
  if (falls == 0) return;
  if (falls == count - 1) {
    for (ranked *low = entries, *high = entries + count - 1; low < high; low++, high--) {
      const ranked held = *low;
      *low = *high;
      *high = held;
    }
    return;
  }
  if (count <= (int64_t)FEW_FOR_EACH_LANE * r->kernels->lanes) {
    r->kernels->rank->sort_few(entries, count);
    return;
  }
  radix_pass p;
  p.from = entries;
  p.to = spare;
  p.count = count;
  p.tasks = r->team ? min_i64(cpu_task_count(r->team, count, SORT_PASS_CYCLES),
                              min_i64(r->team->max_threads, MOST_SORT_TASKS))
                    : 1;
  for (p.shift = 0; p.shift < 32 && !stop_requested(); p.shift += 8) {
    if ((differing >> p.shift & (BUCKETS - 1)) == 0) continue;
    run_pass(r, &p, count_buckets);
    for (uint32_t bucket = 0, position = 0; bucket < BUCKETS; bucket++) {
      for (int64_t task = 0; task < p.tasks; task++) {
        const uint32_t held = p.positions[task][bucket];
        p.positions[task][bucket] = position;
        position += held;
      }
    }
    run_pass(r, &p, fill_buckets);
    ranked *filled = p.to;
    p.to = p.from;
    p.from = filled;
  }
  if (p.from != entries) memcpy(entries, p.from, (size_t)count * sizeof *entries);
}

/* ---- Sorting whole items, whose digits are 32 bits of an element's key ---- */

static void read_digit(const ranking *r, ranked *entries, int64_t count, int64_t digit) {
  const ranking own = *r;
  const int64_t element = own.size == 8 ? digit / 2 : digit;
  const bool is_low = own.size == 8 && digit % 2;
  for (int64_t i = 0; i < count; i++) {
    const int64_t key = ranking_wide_key(&own, entries[i].place * own.stride + element);
    entries[i].key = (int32_t)(is_low ? key ^ INT32_MIN : key >> 32);
  }
}

/* Sorts the entries from `begin` to `end` - 1, which tie before `digit`, and gives each the
 * position of its first equal as its key. It recurses only into runs of at most half the length. */
static void sort_ties(const ranking *r, ranked *entries, ranked *spare, int64_t begin, int64_t end,
                      int64_t digit) {
  for (; end - begin > 1 && digit < r->length * (r->size == 8 ? 2 : 1); digit++) {
    read_digit(r, entries + begin, end - begin, digit);
    sort_by_key(r, entries + begin, spare, end - begin);
    int64_t long_begin = 0, long_end = 0;
    for (int64_t first = begin, last; first < end; first = last) {
      for (last = first + 1; last < end && entries[last].key == entries[first].key;) last++;
      if (last - first == 1) {
        entries[first].key = (int32_t)first;
      } else if (2 * (last - first) <= end - begin) {
        sort_ties(r, entries, spare, first, last, digit + 1);
      } else {
        long_begin = first;
        long_end = last;
      }
    }
    begin = long_begin;
    end = long_end;
  }
  for (int64_t i = begin; i < end; i++) entries[i].key = (int32_t)begin;
}

void ranking_sort(const ranking *r, ranked *entries, ranked *spare, int64_t count) {
  if (r->size == 8 || r->length != 1) {
    sort_ties(r, entries, spare, 0, count, 0);
  } else {
    read_digit(r, entries, count, 0);
    sort_by_key(r, entries, spare, count);
  }
}

/* ---- Choosing ----
 * Items that could be among the best are held. Whenever they are too many, a sort drops all but k,
 * and from then on only an item that beats the last of those is held. */

enum { MOST_INSERTED = 16 };

/* Items that are looked at together. Their keys stay in the first-level cache unless k is large. */
static int64_t block_length(int64_t k) {
  return max_i64(4096, 8 * k);
}

static int64_t most_held(int64_t k) {
  return 2 * k + 16;
}

static int64_t capacity(int64_t count, int64_t k) {
  return min_i64(count, most_held(k) + block_length(k));
}

uint64_t ranking_bytes(int64_t count, int64_t k) {
  return (uint64_t)capacity(count, k) * 2 * sizeof(ranked);
}

/* Inserts in order, which takes up to k moves for an element. */
static int64_t few_of_wide(const ranking *r, int64_t begin, int64_t end, int64_t k,
                           ranked *entries) {
  const ranking own = *r;
  int64_t keys[MOST_INSERTED], held = 0;
  for (int64_t i = begin; i < end; i++) {
    const int64_t key =
        ranking_key_of_bits(((const int64_t *)own.data)[i * own.stride], own.infinity, own.flip);
    if (held == k && key >= keys[k - 1]) continue;
    held += held < k;
    int64_t at = held - 1;
    for (; at > 0 && key < keys[at - 1]; at--) {
      keys[at] = keys[at - 1];
      entries[at].place = entries[at - 1].place;
    }
    keys[at] = key;
    entries[at].place = (int32_t)i;
  }
  return held;
}

static int64_t best_of_wide(const ranking *r, int64_t begin, int64_t end, int64_t k,
                            ranked *entries, ranked *spare) {
  const int64_t *x = (const int64_t *)r->data;
  const int64_t stride = r->stride, infinity = r->infinity, flip = r->flip, most = most_held(k);
  int64_t held = 0, worst = INT64_MAX;
  for (int64_t i = begin; i < end; i++) {
    /* Integers, whose keys are quicker, are passed over four at a time. */
    for (const int64_t *p = x + i * stride; !infinity && i + 4 < end; i += 4, p += 4 * stride) {
      const int64_t first = min_i64(p[0] ^ flip, p[stride] ^ flip);
      if (min_i64(first, min_i64(p[2 * stride] ^ flip, p[3 * stride] ^ flip)) <= worst) break;
    }
    if (__builtin_expect(ranking_key_of_bits(x[i * stride], infinity, flip) > worst, 1)) continue;
    entries[held++].place = (int32_t)i;
    if (held < most) continue;
    ranking_sort(r, entries, spare, held);
    held = k;
    worst = ranking_wide_key(r, entries[k - 1].place * stride);
    if (worst == INT64_MIN) break;
    worst--;
  }
  ranking_sort(r, entries, spare, held);
  return min_i64(held, k);
}

int64_t ranking_best(const ranking *r, int64_t begin, int64_t end, int64_t k, int32_t worst,
                     ranked *memory) {
  const struct rank_kernels *kernels = r->kernels->rank;
  ranked *entries = memory, *spare = memory + capacity(end - begin, k);
  if (r->size == 8 && k <= MOST_INSERTED) return few_of_wide(r, begin, end, k, entries);
  if (r->size == 8) return best_of_wide(r, begin, end, k, entries, spare);
  int32_t *keys = (int32_t *)spare;
  int64_t held = 0;
  /* Each block of sorted data beats all before it, and so needs a bound of its own. */
  bool needs_bound = true;
  for (int64_t first = begin, count; first < end; first += count) {
    count = min_i64(block_length(k), end - first);
    ranking_read_keys(r, first, count, 1, 1, keys, 1);
    int64_t found = needs_bound
                        ? INT64_MAX
                        : kernels->collect(keys, count, worst, (int32_t)first, entries + held);
    if (found > most_held(k)) {
      const int32_t before = worst;
      if (count > k + k / 4 + 16) {
        worst = (int32_t)min_i64(worst, kernels->bound(keys, count, k, keys + count));
      }
      needs_bound = worst < before && first > begin;
      found = kernels->collect(keys, count, worst, (int32_t)first, entries + held);
    }
    held += found;
    if (held <= most_held(k) || first + count == end) continue;
    sort_by_key(r, entries, spare, held);
    held = k;
    if (entries[k - 1].key == INT32_MIN) break;
    worst = entries[k - 1].key - 1;
  }
  sort_by_key(r, entries, spare, held);
  return min_i64(held, k);
}
