project('feedline', 'c', version: '0.2.0', meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DFEEDLINE_RELEASE="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  '-ffp-contract=off', # a fused multiply-add rounds differently, and output must not depend on the CPU
  '-Wshadow', '-Wvla', '-Wformat=2', '-Wno-format-nonliteral', '-Wstrict-prototypes', '-Wmissing-prototypes',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  cc.get_supported_arguments('-Wno-format-truncation'),
  # GCC would zero each sample's and element's struct with `rep stos`, which is slow to start.
  cc.get_supported_arguments('-mstringop-strategy=libcall'),
  language: 'c')

includes = include_directories('.', 'common/include', 'client/include', 'worker/include')
pkgconfig = import('pkgconfig')

# A wheel keeps everything inside its package. Either way, programs find the libraries relative to
# themselves, so any prefix works.
if get_option('python')
  python = import('python').find_installation(pure: false)
  package_dir = python.get_install_dir() / 'feedline'
  bin_dir = package_dir / 'bin'
  lib_dir = package_dir / 'lib'
  include_dir = package_dir / 'include' / 'feedline' # for install_data: install_headers cannot reach a wheel
  bin_to_lib = '../lib'
  lib_to_bin = '../bin'

  # pip cannot install what the system lacks, so name it all at once: package, pkg-config name, header.
  missing = find_program('pkg-config', 'pkgconf', required: false).found() ? [] : ['pkg-config']
  foreach library : [
    ['libarchive-dev', 'libarchive', 'archive.h'], ['libbz2-dev', 'bzip2', 'bzlib.h'],
    ['libcsv-dev', 'libcsv', 'csv.h'],
    ['libcurl4-openssl-dev', 'libcurl', 'curl/curl.h'], ['libexpat1-dev', 'expat', 'expat.h'],
    ['libevent-dev', 'libevent', 'event2/http.h'], ['libgif-dev', 'libgif', 'gif_lib.h'],
    ['libisal-dev', 'libisal', 'isa-l.h'], ['libjansson-dev', 'jansson', 'jansson.h'],
    ['libjpeg-dev', 'libjpeg', 'jpeglib.h'], ['liblzma-dev', 'liblzma', 'lzma.h'],
    ['libmsgpack-dev', 'msgpack-c', 'msgpack.h'],
    ['libnng-dev', 'nng', 'nng/nng.h'], ['libpng-dev', 'libpng', 'png.h'],
    ['libsqlite3-dev', 'sqlite3', 'sqlite3.h'], ['libssl-dev', 'openssl', 'openssl/ssl.h'],
    ['libwebp-dev', 'libwebp', 'webp/decode.h'],
    ['libxxhash-dev', 'libxxhash', 'xxhash.h'], ['libzstd-dev', 'libzstd', 'zstd.h'],
    ['uthash-dev', 'uthash', 'uthash.h'], ['zlib1g-dev', 'zlib', 'zlib.h'],
  ]
    if not cc.has_header(library[2]) and not dependency(library[1], method: 'pkg-config', required: false).found()
      missing += library[0]
    endif
  endforeach
  if missing.length() > 0
    error('Some libraries are missing. On Debian or Ubuntu:\n  sudo apt install', ' '.join(missing) +
      '\nFor TIFF, AVIF, sound and video, which are optional:\n  sudo apt install libavformat-dev libavif-dev libmpg123-dev libsndfile1-dev libtiff-dev')
  endif
else
  bin_dir = get_option('bindir')
  lib_dir = get_option('libdir')
  include_dir = get_option('includedir') / 'feedline'
  relative = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']
  bin_path = get_option('prefix') / bin_dir
  lib_path = get_option('prefix') / lib_dir
  bin_to_lib = run_command(relative, bin_path, lib_path, check: true).stdout().strip()
  lib_to_bin = run_command(relative, lib_path, bin_path, check: true).stdout().strip()
endif
program_rpath = '$ORIGIN' / bin_to_lib

has_python = get_option('python') or get_option('python_in_place') != ''
if has_python
  if not get_option('python')
    python = import('python').find_installation(get_option('python_in_place'))
  endif
  python_dep = python.dependency(required: false, include_type: 'system')
  if not python_dep.found() or not cc.has_header('Python.h', dependencies: python_dep)
    error('Python\'s headers are missing. On Debian or Ubuntu:\n  sudo apt install python3-dev')
  endif
  # The stable ABI lets one wheel serve every Python. It took in the buffer protocol in 3.11, unchanged from 3.10.
  if python.language_version().version_compare('>= 3.11') and '@0@'.format(python.get_variable('Py_GIL_DISABLED', 0)) != '1'
    python_dep = declare_dependency(dependencies: python_dep, compile_args: '-DPy_LIMITED_API=0x030B0000')
  endif
endif

subdir('schema')
subdir('common')
subdir('dispatcher')
subdir('worker')
subdir('client')
subdir('tests')
