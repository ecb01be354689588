/* Messages that are too long are cut between characters. */
#include "base/error.h"
#include "support/testing.h"

static const char euro[] = "\xE2\x82\xAC";

static void assert_whole_characters(const char *message) {
  for (const char *at = message; *at;) {
    bool is_euro = strncmp(at, euro, strlen(euro)) == 0;
    assert_true(is_euro || (*at & 0x80) == 0);
    at += is_euro ? strlen(euro) : 1;
  }
}

static void long_text_is_cut_between_characters(void **state) {
  (void)state;
  char name[2 * ERROR_MESSAGE_SIZE] = "";
  for (size_t i = 0; i < sizeof name / 4; i++) memcpy(name + i * strlen(euro), euro, sizeof euro);
  for (int shift = 0; shift < 3; shift++) {
    error_format("%*s%s", shift, "", name);
    assert_whole_characters(weft_error_message());
    error_format("the cause");
    error_prefix("%*s%s", shift, "", name);
    assert_whole_characters(weft_error_message());
    assert_non_null(strstr(weft_error_message(), "...: the cause"));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(long_text_is_cut_between_characters)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
