pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Helpers for the C tests. Linking them puts a counter under the library's allocator: see support/faults.h.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${support})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC ramet_static PkgConfig::CMOCKA)
target_link_options(test_support PUBLIC LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
target_link_options(test_support PUBLIC LINKER:--wrap=rmt_cpu_threads) # See support/machine.h.

# Each file in c/ is a cmocka program that CTest runs. Each file in drivers/ is a program that pytest runs, to set
# internals beside a Python oracle.
file(GLOB programs CONFIGURE_DEPENDS c/*.c drivers/*.c)
foreach(source ${programs})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(name MATCHES "^test_")
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

target_link_options(head_driver PRIVATE LINKER:--wrap=rmt_guess_draw)
target_link_options(many_threads PRIVATE LINKER:--wrap=rmt_pool_for)

add_subdirectory(emulation)
add_subdirectory(devices)
add_subdirectory(isa)
add_subdirectory(fuzz)

# The session suite needs a model, so pytest runs it too.
file(GLOB suite CONFIGURE_DEPENDS sessions/*.c)
add_executable(session_suite ${suite})
target_link_libraries(session_suite PRIVATE test_support)
set_target_properties(session_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
