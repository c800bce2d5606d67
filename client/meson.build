install_headers('include/feedline/client.h', install_dir: include_dir)
subdir('cli')
if get_option('python')
  subdir('python')
endif
