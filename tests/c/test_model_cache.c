/* The model cache under failed allocations, and its reader on content that no digest has refused.
 */

#include <stdlib.h>
#include <unistd.h>

#include "api/model_handle.h"
#include "base/disk_cache.h"
#include "support/onnx_builder.h"
#include "support/testing.h"

static char folder[] = "/tmp/weftnn-test-XXXXXX";

static void check_results(weft_model *model) {
  const float x[] = {1, 2}, expected[] = {12, 26};
  weft_execution *e;
  weft_array y;
  assert_ok(weft_execution_create(model, &e));
  assert_ok(weft_execution_set_input(
      e, 0, &(weft_array){.type = WEFT_FLOAT32, .rank = 2, .shape = (int64_t[]){1, 2}, .data = x}));
  assert_ok(weft_execution_run(e));
  assert_ok(weft_execution_output(e, 0, &y));
  assert_memory_equal(y.data, expected, sizeof expected);
  weft_execution_release(e);
}

static weft_status load(const text *file, weft_model **out_model) {
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.threads = 1;
  options.cache = folder;
  return weft_model_load_memory(file->bytes, file->length, &options, out_model);
}

static void test_any_allocation_may_fail(void **state) {
  (void)state;
  text file = affine_model();
  const size_t before = weft_memory_in_use();
  for (int is_warm = 0; is_warm < 2; is_warm++) {
    bool has_failed = true;
    for (uint64_t nth = 1; has_failed; nth++) {
      if (!is_warm) disk_cache_trim(folder, 0);
      const uint64_t failing = memory_allocation_count() + nth;
      weft_model *model;
      memory_fail_at(failing);
      const weft_status status = load(&file, &model);
      memory_fail_at(0);
      has_failed = memory_allocation_count() >= failing;
      if (status == WEFT_OK) check_results(model);
      assert_true(status == WEFT_OK || (has_failed && status == WEFT_OUT_OF_MEMORY_ERROR));
      weft_model_release(model);
      assert_int_equal(weft_memory_in_use(), before);
    }
  }
  disk_cache_trim(folder, 0);
  text_free(&file);
}

static weft_status append_entry(void *content, const char *name) {
  if (!strstr(name, DISK_ENTRY_ENDING)) return WEFT_OK;
  char path[PATH_MAX];
  mapped_file file;
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  assert_ok(mapped_file_open(path, &file));
  size_t key = 0;
  while (memcmp(file.data + key, "weftnn ", 7) != 0) key++;
  text_append(content, (const char *)file.data, key);
  mapped_file_close(&file);
  return WEFT_OK;
}

static void test_a_changed_byte_is_refused_or_harmless(void **state) {
  (void)state;
  text file = affine_model(), content = {0}, inside = {0};
  weft_model *model;
  assert_ok(load(&file, &model));
  weft_model_release(model);
  text_format(&inside, "%s/", folder);
  assert_ok(path_list_folder(text_string(&inside), append_entry, &content));
  const weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  const model_origin origin = {&options, NULL, file.bytes, file.length};
  const model_loader loader = model_loader_of(&origin);
  void *replayed;
  assert_ok(model_cache_replay(content.bytes, content.length, &loader, &replayed));
  check_results(replayed);
  weft_model_release(replayed);
  int refusals = 0;
  for (size_t bit = 0; bit < 8 * content.length; bit++) {
    uint8_t *byte = (uint8_t *)content.bytes + bit / 8;
    *byte ^= 1u << bit % 8;
    const weft_status status =
        model_cache_replay(content.bytes, content.length, &loader, &replayed);
    if (status == WEFT_OK) {
      const weft_value_info *y = weft_model_output(replayed, 0);
      assert_true(y->rank < 0 ||
                  y->rank == model_plan(replayed)->graph->outputs.items->value->rank);
      weft_model_release(replayed);
    }
    refusals += status != WEFT_OK;
    *byte ^= 1u << bit % 8;
  }
  assert_true(refusals > 100);
  disk_cache_trim(folder, 0);
  text_free(&inside);
  text_free(&content);
  text_free(&file);
}

/* Negating some floats changes only the top bits of words, which a weak hash lets cancel. */
static void test_the_digest_sees_any_three_signs(void **state) {
  (void)state;
  enum { FLOATS = 48 };
  uint32_t floats[FLOATS] = {0};
  digest plain = {0};
  digest_add(&plain, floats, sizeof floats);
  for (int signs = 0; signs < FLOATS * FLOATS * FLOATS; signs++) {
    memset(floats, 0, sizeof floats);
    floats[signs % FLOATS] = floats[signs / FLOATS % FLOATS] = floats[signs / FLOATS / FLOATS] =
        1u << 31;
    digest changed = {0};
    digest_add(&changed, floats, sizeof floats);
    assert_memory_not_equal(&changed, &plain, sizeof plain);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_any_allocation_may_fail),
      cmocka_unit_test(test_a_changed_byte_is_refused_or_harmless),
      cmocka_unit_test(test_the_digest_sees_any_three_signs),
  };
  if (!mkdtemp(folder)) return 1;
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return failures + (rmdir(folder) != 0);
}
