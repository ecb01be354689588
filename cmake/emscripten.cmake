# A toolchain file for WebAssembly, with the Emscripten that `tools/setup web` installs. Its Clang
# compiles directly, because emcc would start Python for each file. emcc links.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(EMSCRIPTEN ON)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

set(cache $ENV{HOME}/.cache/weftnn)
if(DEFINED ENV{WEFT_CACHE})
  set(cache $ENV{WEFT_CACHE})
endif()
set(WEFT_EMSCRIPTEN ${cache}/emscripten CACHE PATH "Holds the environments compiler and binaryen")
set(emcc ${WEFT_EMSCRIPTEN}/compiler/bin/emcc)

if(NOT DEFINED CMAKE_C_FLAGS)
  execute_process(COMMAND ${emcc} --cflags -pthread -msimd128 OUTPUT_VARIABLE CMAKE_C_FLAGS_INIT
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
set(CMAKE_C_COMPILER ${WEFT_EMSCRIPTEN}/compiler/bin/clang)
set(CMAKE_AR ${WEFT_EMSCRIPTEN}/compiler/bin/llvm-ar)
set(CMAKE_RANLIB ${WEFT_EMSCRIPTEN}/compiler/bin/llvm-ranlib)

# The binaryen that conda-forge pins to Emscripten is too old for it.
string(JOIN " " CMAKE_C_LINK_EXECUTABLE env EM_BINARYEN_ROOT=${WEFT_EMSCRIPTEN}/binaryen ${emcc}
       -O2 -pthread -Wno-version-check -sDEFAULT_TO_CXX=0 -sAUTO_NATIVE_LIBRARIES=0
       <LINK_FLAGS> <OBJECTS> -o <TARGET> <LINK_LIBRARIES>)
set(CMAKE_C_LINKER_WRAPPER_FLAG -Wl,)

cmake_path(SET CMAKE_FIND_ROOT_PATH NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.ports/wasm)
set(CMAKE_SYSTEM_PREFIX_PATH /)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
