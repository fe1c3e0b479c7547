# Installs the device plug-ins that were built. The library opens one by its bare name, so whatever holds the library's
# code needs `folder` on its run path.
function(install_plugins folder)
  if(TARGET ramet_cuda)
    get_target_property(toolkit ramet_cuda BUILD_RPATH) # For cuBLAS and its kin.
    set_target_properties(ramet_cuda PROPERTIES INSTALL_RPATH "${toolkit}")
    install(TARGETS ramet_cuda LIBRARY DESTINATION ${folder} OPTIONAL)
  endif()
  if(TARGET ramet_webgpu)
    cmake_path(GET WGPU_LIBRARY PARENT_PATH wgpu_folder)
    if(EXISTS ${wgpu_folder}/../licenses) # It is the one that scripts/fetch-webgpu brought, so it comes along.
      install(FILES ${WGPU_LIBRARY} DESTINATION ${folder})
      install(DIRECTORY ${wgpu_folder}/../licenses/ DESTINATION ${folder}/wgpu-native-licenses)
      set(wgpu_folder "$ORIGIN")
    endif()
    set_target_properties(ramet_webgpu PROPERTIES INSTALL_RPATH ${wgpu_folder})
    install(TARGETS ramet_webgpu LIBRARY DESTINATION ${folder} OPTIONAL)
  endif()
endfunction()
