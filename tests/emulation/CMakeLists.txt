# The CUDA plug-in's own sources, built by the host's compilers into emulated/libramet_cuda.so. See README.md.
if(RAMET_SANITIZE MATCHES thread) # It cannot follow fibers.
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF) # Else no flag names the standard that is gcc's default, and the linter takes its own.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE ${CMAKE_C_FLAGS_RELEASE})

# nvcc judges the kernels' conversions, and reads their pragmas.
get_directory_property(c_options COMPILE_OPTIONS)
set(cxx_options ${c_options} -Wno-unknown-pragmas -Wno-missing-field-initializers -fno-strict-aliasing)
list(REMOVE_ITEM cxx_options -Wconversion -Wstrict-prototypes -Wmissing-prototypes)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:C>:${c_options}>")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

file(GLOB_RECURSE emulation_sources CONFIGURE_DEPENDS *.cpp)
add_library(emulation OBJECT ${emulation_sources})
target_include_directories(emulation PUBLIC include PRIVATE .)
target_link_libraries(emulation PUBLIC ramet_plugin_support)

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/devices/cuda/*.c)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/devices/cuda/*.cu)
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)
add_library(ramet_cuda_emulated SHARED ${host_sources} ${kernel_sources})
target_link_libraries(ramet_cuda_emulated PRIVATE emulation)
set_target_properties(ramet_cuda_emulated PROPERTIES OUTPUT_NAME ramet_cuda
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulated)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set_source_files_properties(test_emulation.cu PROPERTIES LANGUAGE CXX)
add_executable(test_emulation test_emulation.cu)
target_link_libraries(test_emulation PRIVATE emulation PkgConfig::CMOCKA)
add_test(NAME test_emulation COMMAND test_emulation)

add_executable(test_cuda_plugin test_plugin.c)
target_link_libraries(test_cuda_plugin PRIVATE test_support)
add_dependencies(test_cuda_plugin ramet_cuda_emulated)
add_test(NAME test_cuda_plugin COMMAND test_cuda_plugin)
set_tests_properties(test_cuda_plugin PROPERTIES ENVIRONMENT_MODIFICATION
                     LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/emulated)
