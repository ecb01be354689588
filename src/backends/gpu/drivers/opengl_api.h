/* The parts of EGL and OpenGL 4.3 that are used, declared here so that building needs no headers.
 * A row is X(result, name, parameters...), with the name as it follows "egl" or "gl". */
#ifndef WEFT_BACKENDS_GPU_DRIVERS_OPENGL_API_H
#define WEFT_BACKENDS_GPU_DRIVERS_OPENGL_API_H

#include <stddef.h>
#include <stdint.h>

#define EGL_FUNCTIONS(X)                                        \
  X(void *, GetProcAddress, const char *)                       \
  X(int, GetError, void)                                        \
  X(unsigned, Initialize, void *, int *, int *)                 \
  X(unsigned, BindAPI, unsigned)                                \
  X(unsigned, QueryAPI, void)                                   \
  X(void *, CreateContext, void *, void *, void *, const int *) \
  X(void *, GetCurrentContext, void)                            \
  X(void *, GetCurrentDisplay, void)                            \
  X(void *, GetCurrentSurface, int)                             \
  X(unsigned, MakeCurrent, void *, void *, void *, void *)

#define EGL_EXTENSIONS(X)                           \
  X(unsigned, QueryDevicesEXT, int, void **, int *) \
  X(void *, GetPlatformDisplayEXT, unsigned, void *, const int *)

#define GL_FUNCTIONS(X)                                                  \
  X(unsigned, GetError, void)                                            \
  X(const char *, GetString, unsigned)                                   \
  X(const char *, GetStringi, unsigned, unsigned)                        \
  X(void, GetInteger64v, unsigned, int64_t *)                            \
  X(unsigned, CreateShader, unsigned)                                    \
  X(void, ShaderSource, unsigned, int, const char *const *, const int *) \
  X(void, CompileShader, unsigned)                                       \
  X(void, GetShaderInfoLog, unsigned, int, int *, char *)                \
  X(void, DeleteShader, unsigned)                                        \
  X(unsigned, CreateProgram, void)                                       \
  X(void, AttachShader, unsigned, unsigned)                              \
  X(void, LinkProgram, unsigned)                                         \
  X(void, GetProgramiv, unsigned, unsigned, int *)                       \
  X(void, GetProgramInfoLog, unsigned, int, int *, char *)               \
  X(void, GetProgramBinary, unsigned, int, int *, unsigned *, void *)    \
  X(void, ProgramBinary, unsigned, unsigned, const void *, int)          \
  X(void, DeleteProgram, unsigned)                                       \
  X(void, UseProgram, unsigned)                                          \
  X(void, Uniform1iv, int, int, const int32_t *)                         \
  X(void, GenBuffers, int, unsigned *)                                   \
  X(void, DeleteBuffers, int, const unsigned *)                          \
  X(void, BindBuffer, unsigned, unsigned)                                \
  X(void, BindBufferRange, unsigned, unsigned, unsigned, size_t, size_t) \
  X(void, BufferData, unsigned, size_t, const void *, unsigned)          \
  X(void, BufferSubData, unsigned, size_t, size_t, const void *)         \
  X(void, GetBufferSubData, unsigned, size_t, size_t, void *)            \
  X(void, CopyBufferSubData, unsigned, unsigned, size_t, size_t, size_t) \
  X(void, DispatchCompute, unsigned, unsigned, unsigned)                 \
  X(void, MemoryBarrier, unsigned)                                       \
  X(void, Finish, void)

#define GL_FIELD(result, name, ...) result (*(name))(__VA_ARGS__);
typedef struct {
  EGL_FUNCTIONS(GL_FIELD)
  EGL_EXTENSIONS(GL_FIELD)
} egl_api;

typedef struct {
  GL_FUNCTIONS(GL_FIELD)
} gl_api;

enum {
  EGL_CONTEXT_LOST = 0x300E,
  EGL_NONE = 0x3038,
  EGL_DRAW = 0x3059,
  EGL_READ = 0x305A,
  EGL_CONTEXT_MAJOR_VERSION = 0x3098,
  EGL_OPENGL_API = 0x30A2,
  EGL_CONTEXT_MINOR_VERSION = 0x30FB,
  EGL_PLATFORM_DEVICE_EXT = 0x313F,
  EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY = 0x31BD,
  EGL_LOSE_CONTEXT_ON_RESET = 0x31BF,

  GL_BUFFER_UPDATE_BARRIER_BIT = 0x200,
  GL_SHADER_STORAGE_BARRIER_BIT = 0x2000,
  GL_OUT_OF_MEMORY = 0x0505,
  GL_CONTEXT_LOST = 0x0507,
  GL_RENDERER = 0x1F01,
  GL_VERSION = 0x1F02,
  GL_EXTENSIONS = 0x1F03,
  GL_NUM_EXTENSIONS = 0x821D,
  GL_MAX_COMPUTE_SHARED_MEMORY_SIZE = 0x8262,
  GL_PROGRAM_BINARY_LENGTH = 0x8741,
  GL_DYNAMIC_COPY = 0x88EA,
  GL_LINK_STATUS = 0x8B82,
  GL_COPY_READ_BUFFER = 0x8F36,
  GL_COPY_WRITE_BUFFER = 0x8F37,
  GL_SHADER_STORAGE_BUFFER = 0x90D2,
  GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS = 0x90DB,
  GL_MAX_SHADER_STORAGE_BLOCK_SIZE = 0x90DE,
  GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS = 0x90EB,
  GL_COMPUTE_SHADER = 0x91B9,
};

#endif
