/* OpenGL 4.3 compute shaders, on an EGL context without a surface. */
#include <stdio.h>
#include <string.h>

#include "backends/gpu/driver.h"
#include "backends/gpu/drivers/opengl_api.h"
#include "base/integer.h"
#include "base/library.h"

/* OpenGL does not tell how many units a device has. */
enum { USUAL_UNITS = 32, MAX_DISPATCH_GROUPS = 65535, LOG_SIZE = 1024 };

/* llvmpipe stops at 65535, and a kernel has some short loops that are not counted. */
enum { LLVMPIPE_TURNS = 64000 };

typedef struct {
  unsigned api;
  void *display, *draw, *read, *context;
} current_context;

typedef struct {
  void *display, *context;
  current_context displaced; /* the application's own, while ours is current */
} opengl_device;

static egl_api egl;
static gl_api gl;

/* Objects have small integer names, which travel as pointers. */
static unsigned name_of(const void *handle) {
  return (unsigned)(uintptr_t)handle;
}

static void *handle_of(unsigned name) {
  return (void *)(uintptr_t)name;
}

static weft_status check(const char *what) {
  unsigned error = gl.GetError();
  if (error == 0) return WEFT_OK;
  return error_set(error == GL_OUT_OF_MEMORY  ? WEFT_OUT_OF_MEMORY_ERROR
                   : error == GL_CONTEXT_LOST ? WEFT_INVALID_STATE_ERROR
                                              : WEFT_OPERATION_ERROR,
                   "%s failed with OpenGL error 0x%X%s", what, error,
                   error == GL_OUT_OF_MEMORY ? " (out of memory)" : "");
}

static void restore_context(const opengl_device *d) {
  const current_context *old = &d->displaced;
  (void)egl.MakeCurrent(d->display, NULL, NULL, NULL);
  (void)egl.BindAPI(old->api);
  if (old->context) (void)egl.MakeCurrent(old->display, old->draw, old->read, old->context);
}

static weft_status take_context(opengl_device *d) {
  d->displaced =
      (current_context){egl.QueryAPI(), egl.GetCurrentDisplay(), egl.GetCurrentSurface(EGL_DRAW),
                        egl.GetCurrentSurface(EGL_READ), egl.GetCurrentContext()};
  if (egl.BindAPI(EGL_OPENGL_API) && egl.MakeCurrent(d->display, NULL, NULL, d->context)) {
    return WEFT_OK;
  }
  int error = egl.GetError();
  restore_context(d);
  return error_set(error == EGL_CONTEXT_LOST ? WEFT_INVALID_STATE_ERROR : WEFT_OPERATION_ERROR,
                   "eglMakeCurrent failed with error 0x%X", error);
}

static weft_status enter(gpu *g) {
  mutex_lock(&g->context_lock);
  weft_status status = take_context(g->native);
  if (status != WEFT_OK) mutex_unlock(&g->context_lock);
  return status;
}

static void leave(gpu *g) {
  restore_context(g->native);
  mutex_unlock(&g->context_lock);
}

static weft_status look_up(const library_symbol *symbols, void *out_table) {
  for (; symbols->name; symbols++) {
    void *address = egl.GetProcAddress(symbols->name);
    if (!address) return error_set(WEFT_NOT_SUPPORTED_ERROR, "EGL has no %s", symbols->name);
    memcpy((char *)out_table + symbols->offset, (const void *)&address, sizeof address);
  }
  return WEFT_OK;
}

static weft_status load_api(void) {
#define EGL_SYMBOL(result, name, ...) {"egl" #name, offsetof(egl_api, name)},
#define GL_SYMBOL(result, name, ...) {"gl" #name, offsetof(gl_api, name)},
  static const library_symbol core[] = {EGL_FUNCTIONS(EGL_SYMBOL){NULL}};
  static const library_symbol extensions[] = {EGL_EXTENSIONS(EGL_SYMBOL){NULL}};
  static const library_symbol functions[] = {GL_FUNCTIONS(GL_SYMBOL){NULL}};
  static const char *const names[] = {"libEGL.so.1", NULL};
  void *library = NULL;
  TRY(library_open(&(library_search){"WEFT_EGL_LIBRARY", names}, &library));
  TRY(library_bind(library, core, &egl));
  TRY(look_up(extensions, &egl));
  return look_up(functions, &gl);
}

/* A context that hears of a reset if the driver offers that, since only such a one can be lost. */
static bool create_context(void *egl_device, opengl_device *d) {
  static const int attributes[] = {EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY,
                                   EGL_LOSE_CONTEXT_ON_RESET,
                                   EGL_CONTEXT_MAJOR_VERSION,
                                   4,
                                   EGL_CONTEXT_MINOR_VERSION,
                                   3,
                                   EGL_NONE};
  d->display = egl.GetPlatformDisplayEXT(EGL_PLATFORM_DEVICE_EXT, egl_device, NULL);
  unsigned api = egl.QueryAPI();
  if (!d->display || !egl.Initialize(d->display, NULL, NULL) || !egl.BindAPI(EGL_OPENGL_API)) {
    return false;
  }
  d->context = egl.CreateContext(d->display, NULL, NULL, attributes);
  if (!d->context) d->context = egl.CreateContext(d->display, NULL, NULL, attributes + 2);
  (void)egl.BindAPI(api);
  return d->context != NULL;
}

static int64_t limit(unsigned name) {
  int64_t x = 0;
  gl.GetInteger64v(name, &x);
  return x;
}

static void describe(gpu *g) {
  (void)snprintf(g->name, sizeof g->name, "%s", gl.GetString(GL_RENDERER));
  (void)snprintf(g->compiler, sizeof g->compiler, "%s", gl.GetString(GL_VERSION));
  g->accelerator = !strstr(g->name, "llvmpipe") && !strstr(g->name, "softpipe");
  g->target = (gpu_target){&dialect_glsl,
                           .max_threads = (int)limit(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
                           .max_buffers = (int)limit(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                           .shared_bytes = (int)limit(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
                           .units = g->accelerator ? USUAL_UNITS : 1,
                           .max_bytes = limit(GL_MAX_SHADER_STORAGE_BLOCK_SIZE),
                           .max_turns = g->accelerator ? 0 : LLVMPIPE_TURNS,
                           .specialize = g->accelerator};
  for (unsigned i = 0; i < limit(GL_NUM_EXTENSIONS); i++) {
    g->target.has_int64 |= strcmp(gl.GetStringi(GL_EXTENSIONS, i), "GL_ARB_gpu_shader_int64") == 0;
  }
}

static weft_status search(const gpu_driver *self, gpu_list *list) {
  (void)self;
  static opengl_device natives[MAX_GPUS];
  void *devices[MAX_GPUS];
  int count = 0;
  TRY(load_api());
  if (!egl.QueryDevicesEXT(MAX_GPUS, devices, &count)) count = 0;
  for (int i = 0; i < count; i++) {
    opengl_device *d = &natives[list->count];
    if (!create_context(devices[i], d) || take_context(d) != WEFT_OK) continue;
    list->gpus[list->count].native = d;
    describe(&list->gpus[list->count++]);
    restore_context(d);
  }
  if (list->count > 0) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "none of EGL's %d devices has OpenGL 4.3", count);
}

/* Only a context can tell a device's name, so the search has done it all. */
static weft_status connect_device(gpu *g) {
  (void)g;
  return WEFT_OK;
}

/* Deletes the program if it did not link. `log` may already hold the shader's. */
static weft_status check_linked(unsigned program, char log[LOG_SIZE], void **out_function) {
  int linked = 0;
  gl.GetProgramiv(program, GL_LINK_STATUS, &linked);
  *out_function = handle_of(program);
  if (linked) return WEFT_OK;
  if (!*log) gl.GetProgramInfoLog(program, LOG_SIZE, NULL, log);
  gl.DeleteProgram(program);
  (void)gl.GetError();
  return error_set(WEFT_OPERATION_ERROR, "the compiler failed: %s", log);
}

/* A binary is its format, and then its bytes. */
static void save_binary(unsigned program, text *out_binary) {
  int size = 0;
  unsigned format = 0;
  gl.GetProgramiv(program, GL_PROGRAM_BINARY_LENGTH, &size);
  char *bytes = size > 0 ? memory_alloc((size_t)size) : NULL;
  if (bytes) gl.GetProgramBinary(program, size, &size, &format, bytes);
  if (gl.GetError() == 0 && bytes) {
    text_append(out_binary, (const char *)&format, sizeof format);
    text_append(out_binary, bytes, (size_t)size);
  }
  memory_free(bytes);
}

static weft_status build(gpu *g, const char *source, const char *name, void **out_function,
                         text *out_binary) {
  (void)name;
  char log[LOG_SIZE] = "";
  TRY(enter(g));
  unsigned shader = gl.CreateShader(GL_COMPUTE_SHADER);
  unsigned program = gl.CreateProgram();
  gl.ShaderSource(shader, 1, &source, NULL);
  gl.CompileShader(shader);
  gl.GetShaderInfoLog(shader, LOG_SIZE, NULL, log);
  gl.AttachShader(program, shader);
  gl.LinkProgram(program);
  gl.DeleteShader(shader);
  weft_status status = check_linked(program, log, out_function);
  if (status == WEFT_OK) save_binary(program, out_binary);
  leave(g);
  return status;
}

static weft_status load(gpu *g, const text *binary, const char *name, void **out_function) {
  (void)name;
  char log[LOG_SIZE] = "";
  unsigned format = 0;
  if (binary->length <= sizeof format) return error_set(WEFT_DATA_ERROR, "the binary is empty");
  memcpy(&format, binary->bytes, sizeof format);
  TRY(enter(g));
  unsigned program = gl.CreateProgram();
  gl.ProgramBinary(program, format, binary->bytes + sizeof format,
                   (int)(binary->length - sizeof format));
  weft_status status = check_linked(program, log, out_function);
  leave(g);
  return status;
}

static void free_block(gpu *g, void *block) {
  (void)g;
  unsigned buffer = name_of(block);
  gl.DeleteBuffers(1, &buffer);
}

static weft_status allocate(gpu *g, size_t bytes, void **out_block) {
  unsigned buffer = 0;
  gl.GenBuffers(1, &buffer);
  gl.BindBuffer(GL_COPY_WRITE_BUFFER, buffer);
  gl.BufferData(GL_COPY_WRITE_BUFFER, bytes, NULL, GL_DYNAMIC_COPY);
  weft_status status = check("glBufferData");
  if (status != WEFT_OK) free_block(g, handle_of(buffer));
  *out_block = status == WEFT_OK ? handle_of(buffer) : NULL;
  return status;
}

static weft_status write_block(gpu *g, void *stream, device_address to, const void *from,
                               size_t bytes) {
  (void)g, (void)stream;
  gl.BindBuffer(GL_COPY_WRITE_BUFFER, name_of(to.block));
  gl.BufferSubData(GL_COPY_WRITE_BUFFER, to.offset, bytes, from);
  return check("glBufferSubData");
}

static weft_status read_block(gpu *g, void *stream, void *to, device_address from, size_t bytes) {
  (void)g, (void)stream;
  gl.BindBuffer(GL_COPY_READ_BUFFER, name_of(from.block));
  gl.GetBufferSubData(GL_COPY_READ_BUFFER, from.offset, bytes, to);
  return check("glGetBufferSubData");
}

static weft_status copy(gpu *g, void *stream, device_address to, device_address from,
                        size_t bytes) {
  (void)g, (void)stream;
  gl.BindBuffer(GL_COPY_READ_BUFFER, name_of(from.block));
  gl.BindBuffer(GL_COPY_WRITE_BUFFER, name_of(to.block));
  gl.CopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, from.offset, to.offset, bytes);
  return check("glCopyBufferSubData");
}

static weft_status launch(gpu *g, void *stream, const gpu_launch *l, const gpu_buffer *buffers,
                          const int32_t *parameters) {
  (void)g, (void)stream;
  int32_t uniforms[1 + KERNEL_MAX_PARAMETERS];
  for (int i = 0; i < l->parameter_count; i++) uniforms[1 + i] = parameters[i];
  gl.UseProgram(name_of(l->function));
  for (int i = 0; i < l->buffer_count; i++) {
    /* Narrow elements are read as words, and a range cannot be empty. */
    size_t bytes = (size_t)round_up(max_i64((int64_t)buffers[i].bytes, 1), sizeof(int64_t));
    gl.BindBufferRange(GL_SHADER_STORAGE_BUFFER, (unsigned)i, name_of(buffers[i].address.block),
                       buffers[i].address.offset, bytes);
  }
  for (int64_t first = 0; first < l->groups; first += MAX_DISPATCH_GROUPS) {
    uniforms[0] = (int32_t)first;
    gl.Uniform1iv(0, 1 + l->parameter_count, uniforms);
    gl.DispatchCompute((unsigned)min_i64(l->groups - first, MAX_DISPATCH_GROUPS), 1, 1);
  }
  gl.MemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_BUFFER_UPDATE_BARRIER_BIT);
  return check("glDispatchCompute");
}

static weft_status finish(gpu *g, void *stream) {
  (void)g, (void)stream;
  gl.Finish();
  return check("glFinish");
}

static gpu_list opengl_devices;

const gpu_driver opengl_driver = {{gpu_list_devices, gpu_open},
                                  "opengl",
                                  &opengl_devices,
                                  search,
                                  connect_device,
                                  build,
                                  load,
                                  enter,
                                  leave,
                                  allocate,
                                  free_block,
                                  .write = write_block,
                                  .read = read_block,
                                  .copy = copy,
                                  .launch = launch,
                                  .finish = finish};
