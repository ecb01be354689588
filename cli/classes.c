#include "classes.h"

#include <math.h>
#include <stdlib.h>

#include "arrays.h"
#include "phrases.h"
#include "report.h"

typedef struct {
  size_t index;
  double score;
} scored_class;

/* NaN sorts last, and ties keep their order. */
static int best_first(const void *left, const void *right) {
  const scored_class *a = left, *b = right;
  if (!isnan(a->score) != !isnan(b->score)) return isnan(a->score) ? 1 : -1;
  if (a->score > b->score || a->score < b->score) return a->score > b->score ? -1 : 1;
  return a->index < b->index ? -1 : 1;
}

static bool are_probabilities(const double *scores, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) {
    if (scores[i] < 0) return false;
    sum += scores[i];
  }
  return fabs(sum - 1) < 0.01;
}

/* A score's term in the softmax. The best may be infinite, as after an overflow in float16. */
static double weight(double score, double best) {
  return score == best ? 1 : exp(score - best);
}

static void print_row(const double *scores, size_t count, size_t top, const labels *l) {
  scored_class *ranked = allocate(count, sizeof *ranked);
  for (size_t i = 0; i < count; i++) ranked[i] = (scored_class){i, scores[i]};
  qsort(ranked, count, sizeof *ranked, best_first);

  bool normalized = are_probabilities(scores, count);
  double total = 0;
  for (size_t i = 0; i < count; i++) total += weight(scores[i], ranked[0].score);
  for (size_t i = 0; i < top && i < count; i++) {
    scored_class c = ranked[i];
    double share = normalized ? c.score : weight(c.score, ranked[0].score) / total;
    print("%6.2f%%  %s%s(class %zu, score %.5g)\n", 100 * share,
          l->path ? l->names.items[c.index] : "", l->path ? "  " : "", c.index, c.score);
  }
  free(ranked);
}

bool classes_print(const char *output_name, const weft_array *scores, size_t top, const labels *l) {
  size_t count = 1;
  for (size_t axis = 0; axis < scores->rank; axis++) {
    if (scores->shape[axis] != 1) count = (size_t)scores->shape[axis];
  }
  if (count < 2) {
    return fail("output '%s' is %s, expected a score for each of several classes", output_name,
                describe_array(scores).text);
  }
  if (l->path && l->names.count != count) {
    return fail("%s has %zu label%s, expected %zu, as output '%s' is %s", l->path, l->names.count,
                plural(l->names.count), count, output_name, describe_array(scores).text);
  }
  held_array reals;
  bool ok = held_array_convert(scores, WEFT_FLOAT64, &reals);
  size_t rows = ok ? element_count(scores) / count : 0;
  for (size_t row = 0; row < rows; row++) {
    if (rows > 1) print("Row %zu\n", row);
    print_row((const double *)reals.data + row * count, count, top, l);
  }
  held_array_free(&reals);
  return ok;
}
