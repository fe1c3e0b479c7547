cmake_minimum_required(VERSION 3.25)
file(STRINGS include/ramet/version.h version REGEX "define RAMET_VERSION ")
string(REGEX MATCH "[0-9.]+" version ${version})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/ramet/version.h)
project(Ramet VERSION ${version} LANGUAGES C)

option(RAMET_TESTS "Build the tests" OFF)
option(RAMET_WERROR "Treat warnings as errors" OFF)
set(RAMET_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${RAMET_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}) # Where the loader finds the plug-ins.

add_compile_definitions(_GNU_SOURCE)
# Exact logits need every rounding to be the one that the source asks for.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat=2)
if(RAMET_SANITIZE)
  add_compile_options(-fsanitize=${RAMET_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RAMET_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARY_DEPS REQUIRED IMPORTED_TARGET json-c yajl oniguruma libutf8proc libxxhash)
find_library(NANOPB protobuf-nanopb REQUIRED)

# The library. Its objects are built once, for the shared and the static form.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli|server|server/[a-z]+)/[^/]*$")
list(FILTER sources EXCLUDE REGEX "/src/devices/(cuda|webgpu)/")
# Each instruction set's kernels are one file with its own flags, and are called only where the processor has them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(FILTER sources EXCLUDE REGEX "/src/kernels/x86/")
else()
  list(FILTER sources EXCLUDE REGEX "/src/kernels/arm/")
endif()
set_source_files_properties(src/kernels/x86/avx2.c PROPERTIES COMPILE_FLAGS "-mavx2 -mfma -mf16c")
set_source_files_properties(src/kernels/x86/avx512.c PROPERTIES COMPILE_FLAGS
                            "-mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c")
set_source_files_properties(src/kernels/x86/fourier_c64.c src/kernels/x86/fourier_c128.c PROPERTIES COMPILE_FLAGS -mavx2)
set_source_files_properties(src/kernels/arm/neon.c PROPERTIES COMPILE_FLAGS "-march=armv8.2-a+dotprod")
# Plain loops that are worth vectorising.
if(NOT RAMET_SANITIZE)
  set_source_files_properties(src/tensor/families/arithmetic.c PROPERTIES COMPILE_FLAGS -O3)
  file(GLOB_RECURSE butterflies src/kernels/fourier_c*.c)
  set_source_files_properties(${butterflies} PROPERTIES COMPILE_OPTIONS -O3)
endif()

# The tensor library is a product of its own, without the model code or what that depends on.
set(tensor_sources ${sources})
list(FILTER tensor_sources INCLUDE REGEX "/src/(base|kernels|tensor|program)/")
list(FILTER tensor_sources EXCLUDE REGEX "/src/base/(json|long_integers).c$")
list(REMOVE_ITEM sources ${tensor_sources})
pkg_check_modules(TENSOR_DEPS REQUIRED IMPORTED_TARGET libutf8proc libxxhash)
add_library(ramet_tensor_objects OBJECT ${tensor_sources})
target_include_directories(ramet_tensor_objects PUBLIC include PRIVATE src)
target_link_libraries(ramet_tensor_objects PUBLIC PkgConfig::TENSOR_DEPS Threads::Threads ${CMAKE_DL_LIBS} m)
add_library(ramet_tensor SHARED)
target_link_libraries(ramet_tensor PUBLIC ramet_tensor_objects)
if(NOT RAMET_SANITIZE) # clang leaves a sanitizer's runtime to the program.
  target_link_options(ramet_tensor PRIVATE LINKER:--no-undefined)
endif()

add_library(ramet_objects OBJECT ${sources})
target_include_directories(ramet_objects PUBLIC include PRIVATE src)
target_link_libraries(ramet_objects PUBLIC PkgConfig::LIBRARY_DEPS ${NANOPB} Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(ramet_shared SHARED)
add_library(ramet_static STATIC)
foreach(library ramet_shared ramet_static)
  target_link_libraries(${library} PUBLIC ramet_objects ramet_tensor_objects)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ramet)
endforeach()
target_link_options(ramet_shared PRIVATE LINKER:--exclude-libs,ALL)

# The program and the examples see the public headers alone.
pkg_check_modules(PROGRAM_DEPS REQUIRED IMPORTED_TARGET libcurl>=7.85 libedit libmicrohttpd>=0.9.75 nettle)
file(GLOB_RECURSE program_sources CONFIGURE_DEPENDS src/cli/*.c src/server/*.c)
list(FILTER program_sources EXCLUDE REGEX "/src/cli/main.c$") # So that a fuzz target can link the rest.
add_library(program_objects OBJECT ${program_sources})
target_link_libraries(program_objects PUBLIC ramet_static PkgConfig::PROGRAM_DEPS)
target_include_directories(program_objects PUBLIC src)
add_executable(ramet src/cli/main.c)
target_link_libraries(ramet PRIVATE program_objects)
# The assembler embeds the server's static files.
file(GLOB embedded_files CONFIGURE_DEPENDS src/server/page/* src/server/openapi.json)
set_source_files_properties(src/server/embedded.c PROPERTIES OBJECT_DEPENDS "${embedded_files}"
                            COMPILE_DEFINITIONS "EMBEDDED_FOLDER=\"${PROJECT_SOURCE_DIR}/src/server\"")

foreach(example generate branches batch)
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE ramet_static)
  set_target_properties(example_${example} PROPERTIES OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()

# These need the tensor library alone. Each checks its own result, so CTest runs it.
set(tensor_examples curve_fit max_plus tensor_network)
foreach(example ${tensor_examples})
  add_executable(example_${example} examples/${example}.c)
  target_link_libraries(example_${example} PRIVATE ramet_tensor)
  set_target_properties(example_${example} PROPERTIES OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY examples)
endforeach()

add_executable(bench_tensors bench/tensors.c)
target_link_libraries(bench_tensors PRIVATE ramet_tensor)
set_target_properties(bench_tensors PROPERTIES OUTPUT_NAME tensors RUNTIME_OUTPUT_DIRECTORY bench)

# The microbenchmarks reach inside the library.
file(GLOB micro_sources CONFIGURE_DEPENDS bench/micro/*.c)
add_executable(bench_micro ${micro_sources})
target_include_directories(bench_micro PRIVATE src tests)
target_link_libraries(bench_micro PRIVATE ramet_static)
set_target_properties(bench_micro PROPERTIES OUTPUT_NAME micro RUNTIME_OUTPUT_DIRECTORY bench)

if(SKBUILD) # The CUDA plug-in takes minutes, which pip spends only where NVIDIA's driver is, unless it is told to.
  find_program(NVIDIA_SMI nvidia-smi)
  if(NOT NVIDIA_SMI)
    set(RAMET_CUDA OFF CACHE BOOL "")
  endif()
else()
  add_subdirectory(python)
endif()
add_subdirectory(src/devices)
add_subdirectory(packaging)

if(RAMET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  foreach(example ${tensor_examples})
    add_test(NAME example_${example} COMMAND example_${example})
  endforeach()
endif()
