#include "api/session/settings.h"

#include <string.h>
#include <strings.h>

#include "api/arguments.h"

#define DATA_FOLDER_KEY "session.model_external_initializers_file_folder_path"

/* A key that is not here is ignored, as ONNX Runtime ignores those that it does not know. Nearly
 * all of its own choose threads, memory, logging or rewrites, or permit less precision than weftnn
 * gives anyway. */
static const struct {
  setting_scope scope;
  const char *key;
  const char *harmless; /* the one value that is accepted, beside "" */
  const char *reason;
} REFUSED[] = {
    {SETTING_OF_SESSION, "session.load_model_format", "ONNX",
     "weftnn cannot read the .ort format; use the .onnx that it came from"},
    {SETTING_OF_SESSION, "session.save_model_format", "ONNX",
     "weftnn cannot write the .ort format"},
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

static bool is_overridden(const weft_session_options *options, size_t index) {
  for (size_t i = index + 1; i < options->setting_count; i++) {
    if (!strcmp(options->settings[i].key, options->settings[index].key)) return true;
  }
  return false;
}

weft_status settings_check_session(const weft_session_options *options, const char **out_folder) {
  *out_folder = NULL;
  TRY(settings_check_lists(options->settings, options->setting_count));
  for (size_t i = 0; i < options->setting_count; i++) {
    const weft_setting *setting = &options->settings[i];
    if (is_overridden(options, i)) continue;
    TRY(settings_check(SETTING_OF_SESSION, setting));
    if (!strcmp(setting->key, DATA_FOLDER_KEY) && *setting->value) *out_folder = setting->value;
  }
  return WEFT_OK;
}

weft_status weft_check_run_setting(const weft_setting *setting) {
  API_REQUIRE(setting);
  TRY(settings_check_lists(setting, 1));
  return settings_check(SETTING_OF_RUN, setting);
}
