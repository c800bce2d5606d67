common_sources += files('../buffer.c', '../registry.c')
common_deps += cc.find_library('dl')
