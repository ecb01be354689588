#include "classes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "report.h"

static bool read_text(const char *path, char **out_text) {
  FILE *file = fopen(path, "rb");
  if (!file) return fail("cannot open '%s': %s", path, strerror(errno));
  size_t capacity = 0;
  ssize_t length = getdelim(out_text, &capacity, '\0', file);
  int error = ferror(file) ? errno : 0;
  fclose(file);
  if (error) return fail("cannot read '%s': %s", path, strerror(error));
  if (length <= 0) return fail("%s is empty, expected a label on each line", path);
  if (strlen(*out_text) != (size_t)length || mbstowcs(NULL, *out_text, 0) == (size_t)-1) {
    return fail("%s is not UTF-8 text; save it as UTF-8, with a label on each line", path);
  }
  return true;
}

static char *trim(char *line) {
  size_t length = strlen(line);
  while (length > 0 && strchr(" \t", line[length - 1])) line[--length] = '\0';
  return line + strspn(line, " \t");
}

bool labels_load(const char *path, labels *out_labels) {
  static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
  labels *l = out_labels;
  *l = (labels){.path = path};
  if (!read_text(path, &l->text)) return false;
  char *next = l->text;
  if (strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) next += strlen(BYTE_ORDER_MARK);
  l->names.items = allocate(strlen(next), sizeof(const char *));
  while (*next) {
    char *line = next, *end = line + strcspn(line, "\r\n");
    next = end + strspn(end, "\r\n");
    *end = '\0';
    line = trim(line);
    if (*line) l->names.items[l->names.count++] = line;
  }
  return true;
}

void labels_free(labels *l) {
  free(l->text);
  free((void *)l->names.items);
}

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
