#include "api/session/settings.h"

#include <string.h>
#include <strings.h>

#include "api/arguments.h"
#include "formats/paths.h"

/* Each is refused unless it has its one harmless value. A key that is named nowhere in this file is
 * ignored, as ONNX Runtime ignores those that it does not know. Its others choose threads, memory,
 * logging or rewrites, concern providers that weftnn lacks, or are about precision: they ask for
 * what weftnn gives anyway, or permit less. That goes for all of its run options. */
static const struct {
  setting_scope scope;
  const char *key, *harmless, *reason;
} REFUSED[] = {
    {SETTING_OF_SESSION, "session.load_model_format", "ONNX",
     "weftnn cannot read the .ort format; use the .onnx that it came from"},
    {SETTING_OF_SESSION, "session.gqa_value_layout", "BNSH",
     "caches of values have the layout that the model declares"},
    {SETTING_OF_SESSION, "ep.context_enable", "0", "weftnn cannot write a compiled model"},
    {SETTING_OF_PROVIDER, "user_compute_stream", "0",
     "runs would not be ordered with the work on that stream"},
};

weft_status settings_check_lists(const weft_setting *settings, size_t count) {
  for (size_t i = 0; i < count; i++) {
    API_REQUIRE(settings);
    API_REQUIRE(settings[i].key);
    API_REQUIRE(settings[i].value);
  }
  return WEFT_OK;
}

weft_status settings_check(setting_scope scope, const weft_setting *setting) {
  for (int i = 0; *setting->value && i < COUNT_OF(REFUSED); i++) {
    if (REFUSED[i].scope != scope || strcmp(REFUSED[i].key, setting->key) != 0 ||
        !strcasecmp(REFUSED[i].harmless, setting->value)) {
      continue;
    }
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "%s is '%s', expected '%s': %s", setting->key,
                     setting->value, REFUSED[i].harmless, REFUSED[i].reason);
  }
  return WEFT_OK;
}

/* The last entry with a key counts. NULL if there is none, or it is empty. */
static const char *value_of(const weft_session_options *options, const char *key) {
  for (size_t i = options->setting_count; i-- > 0;) {
    const weft_setting *setting = &options->settings[i];
    if (!strcmp(setting->key, key)) return *setting->value ? setting->value : NULL;
  }
  return NULL;
}

static weft_status check_saving(const weft_session_options *options, const char *data_name) {
  const char *path = options->optimized_path;
  const char *format = value_of(options, "session.save_model_format");
  if (format ? !strcmp(format, "ORT") : !strcasecmp(path_extension(path), ".ort")) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "'%s' is to have the .ort format, but weftnn writes only ONNX", path);
  }
  if (!data_name ||
      (path_stays_in_folder(data_name) && strcmp(data_name, path_file_name(path)) != 0))
    return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR,
                   "the optimised model's external data is '%s', expected a relative path without "
                   "'..' that is not the model's own",
                   data_name);
}

weft_status settings_read(const weft_session_options *options, session_settings *out_settings) {
  TRY(settings_check_lists(options->settings, options->setting_count));
  for (int i = 0; i < COUNT_OF(REFUSED); i++) {
    const weft_setting setting = {REFUSED[i].key, value_of(options, REFUSED[i].key)};
    if (setting.value) TRY(settings_check(SETTING_OF_SESSION, &setting));
  }
  const char *plain = value_of(options, "weftnn.plain_sums");
  if (plain && strcmp(plain, "0") != 0 && strcmp(plain, "1") != 0) {
    return error_set(WEFT_TYPE_ERROR, "weftnn.plain_sums is '%s', expected 0 or 1", plain);
  }
  *out_settings = (session_settings){
      value_of(options, "session.model_external_initializers_file_folder_path"),
      value_of(options, "session.optimized_model_external_initializers_file_name"),
      plain && *plain == '1', value_of(options, "weftnn.cache")};
  return options->optimized_path ? check_saving(options, out_settings->data_name) : WEFT_OK;
}
