# `cpack` in the build folder makes a Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ramet)
set(CPACK_PACKAGE_CONTACT "The Ramet project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "runtime for generative models, whose conversations rewind, fork and save")
set(CPACK_PACKAGE_DESCRIPTION "The ramet program and server, and the C libraries with their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# These have ldconfig run, and let a package that links the libraries depend on this version or any later one.
# cpack warns that wgpu-native is left out of that list, as it should be.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# dpkg-shlibdeps finds what is linked. It cannot see what is opened at run time, or what the static library needs.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libopenblas0")
set(suggested libjson-c-dev libnanopb-dev libonig-dev libutf8proc-dev libxxhash-dev libyajl-dev)
if(TARGET ramet_webgpu)
  list(APPEND suggested mesa-vulkan-drivers)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
include(CPack)
